"""Runs a job on each input in worker processes, so that a crash costs only that input.

`concurrent.futures` does not fit: one dead worker breaks its whole pool, it cannot tell which
input was running, and on Windows it is limited to 61 workers.
"""

import multiprocessing
import pickle
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cv2

from facealign_sdk.cli.output import JsonRecord, show_progress
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.validation import validate_number

type Job = Callable[[Path], list[JsonRecord]]

IMAGE_TIMEOUT_SECONDS = 600
_MAX_PIXEL_COUNT = 250_000_000
_MAX_WORKER_COUNT = 256
_MAX_CHUNK_LENGTH = 16  # inputs in one message, since a message costs 0.5 ms
_MIN_CHUNKS_PER_WORKER = 8  # so that the workers finish together
_QUEUE_LENGTH = 2  # chunks sent to one worker, so that it never waits for the next
_REORDER_WINDOW = 128  # results for each worker that may wait for an earlier, slower input
_TERMINATION_TIMEOUT_SECONDS = 0.8
# A forked worker skips the imports, which take 0.3 s. Only on Linux is forking safe.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def run_jobs(
    job: Job,
    inputs: Sequence[Path],
    worker_count: int,
    timeout: float | None = None,
    *,
    is_fork_safe: bool = False,
) -> Generator[JsonRecord]:
    """Yield each input's records in order, under a progress bar. Close the generator after use.

    Args:
        job: A picklable callable. If it raises or its process dies, the record is an `error`.
        inputs: The arguments of `job`.
        worker_count: The `--workers` option.
        timeout: After this many seconds without any result, the oldest input gets an `error`.
        is_fork_safe: `job` owns no threads, so a forked worker need not load its model again.
    """
    validate_number("--workers", worker_count, 1, _MAX_WORKER_COUNT, integer=True)
    payload = job if is_fork_safe else pickle.dumps(job)
    with closing(_WorkerPool(payload, inputs, min(worker_count, len(inputs)), timeout)) as pool:
        for records in show_progress(pool.iterate_results(), len(inputs), "file"):
            yield from records


@dataclass(eq=False)
class _Worker:
    process: BaseProcess
    connection: Connection
    chunks: deque[range] = field(default_factory=deque)
    """The indices of the inputs that were sent and have no result. The first is running."""


class _WorkerPool:
    def __init__(
        self, payload: Job | bytes, inputs: Sequence[Path], worker_count: int, timeout: float | None
    ) -> None:
        self._payload = payload
        self._inputs = inputs
        self._worker_count = worker_count
        self._timeout = timeout
        self._workers: list[_Worker] = []
        indices = range(len(inputs))
        length = min(len(inputs) // (_MIN_CHUNKS_PER_WORKER * worker_count), _MAX_CHUNK_LENGTH) or 1
        self._unsent_chunks = deque(indices[start : start + length] for start in indices[::length])
        self._results: dict[int, list[JsonRecord]] = {}

    def iterate_results(self) -> Iterator[list[JsonRecord]]:
        for index in range(len(self._inputs)):
            while index not in self._results:
                self._send_chunks(index + _REORDER_WINDOW * self._worker_count)
                self._receive_results()
            yield self._results.pop(index)

    def _start_worker(self) -> None:
        context: Any = multiprocessing.get_context(_START_METHOD)
        connection, worker_connection = context.Pipe()
        inherited_connections = []
        if _START_METHOD == "fork":
            inherited_connections = [connection, *(worker.connection for worker in self._workers)]
        process = context.Process(
            target=_serve_jobs,
            args=(self._payload, self._inputs, worker_connection, inherited_connections),
            daemon=True,
        )
        process.start()
        self._workers.append(_Worker(process, connection))
        worker_connection.close()

    def _send_chunks(self, end_index: int) -> None:
        while self._unsent_chunks and self._unsent_chunks[0].start < end_index:
            if len(self._workers) < self._worker_count:
                self._start_worker()
            worker = min(self._workers, key=lambda worker: len(worker.chunks))
            if len(worker.chunks) >= _QUEUE_LENGTH:
                return
            worker.chunks.append(self._unsent_chunks.popleft())
            with suppress(OSError):  # the worker is dead, which `_receive_results` handles
                worker.connection.send(worker.chunks[-1])

    def _receive_results(self) -> None:
        busy_workers = [worker for worker in self._workers if worker.chunks]
        ready_connections = wait([worker.connection for worker in busy_workers], self._timeout)
        if not ready_connections:
            oldest_worker = min(busy_workers, key=lambda worker: worker.chunks[0].start)
            self._remove_worker(oldest_worker, f"no result after {self._timeout:g} seconds")
        for worker in busy_workers:
            if worker.connection in ready_connections:
                try:
                    results = worker.connection.recv()
                except (EOFError, OSError):
                    worker.process.join(_TERMINATION_TIMEOUT_SECONDS)
                    self._remove_worker(worker, _describe_exit(worker.process.exitcode))
                else:
                    self._results.update(zip(worker.chunks.popleft(), results, strict=True))

    def _remove_worker(self, worker: _Worker, cause: str) -> None:
        """Requeue the worker's chunks. The running one is split, to find the input at fault."""
        worker.process.kill()
        worker.process.join()
        worker.connection.close()
        self._workers.remove(worker)
        failed_chunk = worker.chunks.popleft()
        chunks = [*worker.chunks, *self._unsent_chunks]
        if len(failed_chunk) > 1:
            chunks += [range(index, index + 1) for index in failed_chunk]
        else:
            source = self._inputs[failed_chunk.start]
            message = f"cannot process {source}: {cause}"
            self._results[failed_chunk.start] = _make_error_records(source, message)
        self._unsent_chunks = deque(sorted(chunks, key=lambda chunk: chunk.start))

    def close(self) -> None:
        for worker in self._workers:
            worker.process.terminate()
        deadline = time.monotonic() + _TERMINATION_TIMEOUT_SECONDS
        for worker in self._workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()
            worker.connection.close()
        for worker in self._workers:
            worker.process.join()


def _describe_exit(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"its worker process died ({signal.strsignal(-exit_code)})"
    return f"its worker process exited with status {exit_code}"


def _make_error_records(source: Path, message: str) -> list[JsonRecord]:
    return [{"source": str(source), "error": message}]


def _serve_jobs(
    payload: Job | bytes,
    inputs: Sequence[Path],
    connection: Connection,
    inherited_connections: Sequence[Connection],
) -> None:
    """Run the job on each chunk from `connection`, until the main process ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends the run
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # which removes temporary files
    for inherited_connection in inherited_connections:
        inherited_connection.close()  # or a killed main process would not end `recv`
    from facealign_sdk.io.decoding import configure_decoders

    cv2.setNumThreads(0)
    configure_decoders(_MAX_PIXEL_COUNT)
    job = pickle.loads(payload) if isinstance(payload, bytes) else payload
    with suppress(EOFError, OSError):
        while True:
            chunk = connection.recv()
            connection.send([_run_job_catching_errors(job, inputs[index]) for index in chunk])


def _run_job_catching_errors(job: Job, source: Path) -> list[JsonRecord]:
    try:
        return job(source)
    except FaceAlignError as error:
        return _make_error_records(source, str(error))
    except Exception as error:  # no failure on one input ends the batch
        cause = "out of memory" if isinstance(error, MemoryError) else f"{error!r}"
        return _make_error_records(source, f"cannot process {source}: {cause}")
