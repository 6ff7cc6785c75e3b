"""Show a camera with landmarks drawn on it: `python examples/webcam.py [CAMERA_OR_URL_OR_FILE]`.

The window is Tk's, because OpenCV's headless build has none.
"""

import sys
import tkinter as tk

from PIL import Image, ImageTk

from facealign_sdk import FaceAlignError, Tracker, draw
from facealign_sdk.io.video import VideoReader


def main(source: str = "0") -> None:
    tracker = Tracker()
    with VideoReader(source) as reader:
        window = tk.Tk()
        is_open = tk.BooleanVar(value=True)
        window.protocol("WM_DELETE_WINDOW", lambda: is_open.set(False))
        label = tk.Label(window)
        label.pack()
        for image, timestamp in reader:
            faces = tracker.update(image, timestamp)
            tk_image = ImageTk.PhotoImage(Image.fromarray(draw(image, faces, axes=True)))
            label.configure(image=tk_image)
            window.title(f"faces: {len(faces)}")
            window.update()
            if not is_open.get():
                break


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except FaceAlignError as error:
        sys.exit(f"error: {error}")
