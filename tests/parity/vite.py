import re
import subprocess
from contextlib import contextmanager


@contextmanager
def run_dev_server(directory):
    """Run Vite's development server on the loopback address, and yield its URL."""
    command = ["node", "node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--port", "0"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=directory, **options) as server:
        try:
            lines = (re.sub(r"\x1b\[\d+m", "", line) for line in server.stdout)  # colors
            yield next(line.split()[-1] for line in lines if "http://" in line)
        finally:
            server.terminate()
