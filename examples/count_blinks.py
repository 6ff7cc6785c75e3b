"""Count each person's blinks in a video: `python examples/count_blinks.py VIDEO`."""

import sys

import cv2

from facealign_sdk import EventDetector, Tracker


def main(path: str) -> None:
    video = cv2.VideoCapture(path)
    if not video.isOpened():
        sys.exit(f"cannot open {path}")
    tracker = Tracker()
    detector = EventDetector()
    blink_counts: dict[int | None, int] = {}
    while (frame := video.read()[1]) is not None:
        timestamp = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        faces = tracker.update(frame, timestamp)
        for face in faces:
            blink_counts.setdefault(face.track_id, 0)
        for event in detector.update(faces, timestamp):
            if event.kind == "blink":
                blink_counts[event.track_id] += 1
    for track_id, blink_count in blink_counts.items():
        print(f"person {track_id}: {blink_count} blinks")


if __name__ == "__main__":
    main(*sys.argv[1:])
