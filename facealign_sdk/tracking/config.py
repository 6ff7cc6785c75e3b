"""Every threshold of tracking, with its unit. The mobile export reads them."""

DEFAULT_FRAME_INTERVAL_SECONDS = 1 / 30  # for a timestamp that is missing or does not increase
LOST_TRACK_TIMEOUT_SECONDS = 1.0
MAX_MATCH_COST = 1.5  # face sizes; see `Track.compute_match_cost`
MIN_SIZE_HYSTERESIS = 0.75  # the fraction of `min_face_size` down to which a track is kept
VELOCITY_TIME_CONSTANT_SECONDS = 1 / 30

# FNM is skipped while a face's predicted step and the error of that prediction are both under
# this many face sizes.
MAX_SLOW_DISPLACEMENT = 0.04

SCAN_PERIOD_SECONDS = 0.2  # the search for new faces covers the frame once in this time
SCAN_BAND_COUNT = 2  # horizontal bands, for small faces; one more step looks for large faces
SCAN_BAND_MARGIN = 2  # multiples of `min_face_size` by which a band extends into the next
REDETECTION_RADIUS = 1.5  # face sizes around a track that was just lost
REDETECTION_SIZE_RATIO = 0.4  # the smallest face that is searched there, over the track's size

SMOOTHING_TIME_CONSTANT_SECONDS = 0.25
MOTION_THRESHOLD = 0.013  # face sizes; a region that moves this far is not smoothed

THUMBNAIL_SIZE = (32, 24)  # width and height, in pixels
MIN_MEDIAN_CHANGE = 6  # the median absolute difference at a cut, in 8-bit levels
MAX_PAN = (4, 3)  # thumbnail pixels a frame, horizontally and vertically
MIN_SHOT_CORRELATION = 0.75  # between frames of one shot, at the best offset within `MAX_PAN`
MIN_CHANGE_RATIO = 1.5  # over the change between the two preceding frames
