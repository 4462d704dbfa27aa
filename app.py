"""Entry point for Spaces and `python app.py`."""

from demo.app import serve

if __name__ == "__main__":
    serve()
