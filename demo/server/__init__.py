"""The routes and rules that the app adds to Gradio's server."""
