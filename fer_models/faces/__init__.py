"""Reading pictures and clips, and finding, aligning and following the faces in them."""
