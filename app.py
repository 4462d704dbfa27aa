"""Entry point for Spaces and `python app.py`."""

from demo.server.memory import importing

with importing():
    from demo.app import serve

if __name__ == "__main__":
    serve()
