"""Continuous timestamps for a stream whose clock restarts."""

_MIN_DISCONTINUITY_SECONDS = 0.5


class Timeline:
    """Makes one stream's timestamps continuous where its clock restarts, as in joined files."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._end: float | None = None
        self._has_clock = False  # an RTSP stream's first frame has no timestamp

    def correct_timestamp(self, timestamp: float | None, duration: float) -> float:
        """Return the corrected `timestamp`, in seconds. None follows the previous one."""
        if timestamp is None:
            self._end = (self._end or 0) + duration
            return self._end - duration
        if self._end is not None:
            overlap = self._end - duration - (timestamp + self._offset)
            if overlap > _MIN_DISCONTINUITY_SECONDS or not self._has_clock:
                self._offset = self._end - timestamp
        self._has_clock = True
        self._end = timestamp + self._offset + duration
        return timestamp + self._offset
