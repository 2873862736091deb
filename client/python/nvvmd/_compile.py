"""Sending requests and waiting for their replies."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from . import _library as lib
from ._request import Options, Request
from ._result import Result

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Event, Semaphore

    from typing_extensions import Unpack

# Python runs its signal handlers only between calls, so no call waits for longer.
_SLICE_MS = 100
_NO_START = 1
# A queue has a connection and some descriptors, and both are limited.
_MOST_IDLE_QUEUES = 16
_MOST_CALLS_OF_A_LOOP = 128


def _checked(result: Result) -> Result:
    if lib.reply_status(result._reply):
        raise result._error()
    return result


class Client:
    """
    Finds the daemon and the CUDA toolkit in the environment, once. Threads may share it, and it
    keeps working in the child of a fork.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, *, start: bool = True) -> None:
        # A call has a queue to itself. Freeing one closes its connection, which cancels its work.
        self._idle_queues: list[int] = []
        self._turns: WeakValueDictionary[AbstractEventLoop, Semaphore] = WeakValueDictionary()
        self._handle: int | None = None
        self._handle = lib.client_new(socket and os.fsencode(socket), 0 if start else _NO_START)

    def __del__(self, free_queue: Any = lib.queue_free, free: Any = lib.client_free) -> None:
        for queue in self._idle_queues:
            free_queue(queue)
        free(self._handle)

    def _take_queue(self) -> int:
        try:
            return self._idle_queues.pop()
        except IndexError:
            queue: int = lib.queue_new(self._handle)
            if not queue:
                raise MemoryError from None
            return queue

    def _keep_queue(self, queue: int) -> None:
        if len(self._idle_queues) < _MOST_IDLE_QUEUES:
            self._idle_queues.append(queue)
        else:
            lib.queue_free(queue)

    def compile(self, ir: object, **options: Unpack[Options]) -> Result:
        """
        `ir` is text, bytes, a path, an Input, anything whose str() is IR, or a list of those to
        link. Raises an Error unless it succeeds.
        """
        return self._compile(Request(ir, options))

    def _compile(self, request: Request) -> Result:
        queue = self._take_queue()
        try:
            if lib.queue_add(queue, request.handle, None) < 0:
                raise MemoryError
            while not (reply := lib.queue_next(queue, _SLICE_MS)):
                pass
        except BaseException:
            lib.queue_free(queue)
            raise
        self._keep_queue(queue)
        return _checked(Result(reply))

    def compile_many(self, programs: Iterable[object], **options: Unpack[Options]) -> list[Result]:
        """
        Compiles each by itself, side by side. If some fail, it raises the error of the first of
        them, once all have ended; the others' results are then in the cache.
        """
        requests = [Request(ir, options) for ir in programs]
        results: dict[int, Result] = {}
        queue = self._take_queue()
        try:
            for number, request in enumerate(requests):
                if lib.queue_add(queue, request.handle, number) < 0:
                    raise MemoryError
            while len(results) < len(requests):
                if reply := lib.queue_next(queue, _SLICE_MS):
                    results[lib.reply_context(reply) or 0] = Result(reply)
        except BaseException:
            lib.queue_free(queue)
            raise
        self._keep_queue(queue)
        return [_checked(results[number]) for number in range(len(requests))]

    async def compile_async(self, ir: object, **options: Unpack[Options]) -> Result:
        """As compile(), in asyncio's loop and without a thread. Cancelling it cancels the work."""
        import asyncio  # only here, since it is slow to import

        loop, request = asyncio.get_running_loop(), Request(ir, options)
        async with self._turns.setdefault(loop, asyncio.Semaphore(_MOST_CALLS_OF_A_LOOP)):
            return await self._compile_async(request, loop, asyncio.Event())

    async def _compile_async(
        self, request: Request, loop: AbstractEventLoop, ready: Event
    ) -> Result:
        queue = self._take_queue()
        descriptor = lib.queue_fd(queue)
        try:
            if descriptor < 0:
                raise OSError(-descriptor, os.strerror(-descriptor))
            if lib.queue_add(queue, request.handle, None) < 0:
                raise MemoryError
            loop.add_reader(descriptor, ready.set)
            try:
                while not (reply := lib.queue_next(queue, 0)):
                    await ready.wait()
                    ready.clear()
            finally:
                loop.remove_reader(descriptor)
        except BaseException:
            lib.queue_free(queue)
            raise
        self._keep_queue(queue)
        return _checked(Result(reply))


@cache
def _default() -> Client:
    return Client()


def compile(ir: object, **options: Unpack[Options]) -> Result:
    """Client.compile(), of a client that is made at the first call."""
    return _default()._compile(Request(ir, options))


def compile_many(programs: Iterable[object], **options: Unpack[Options]) -> list[Result]:
    """Client.compile_many(), of the same client."""
    return _default().compile_many(programs, **options)


async def compile_async(ir: object, **options: Unpack[Options]) -> Result:
    """Client.compile_async(), of the same client."""
    return await _default().compile_async(ir, **options)
