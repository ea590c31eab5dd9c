"""A loopback proxy in front of test brokers, which can lose or delay one chosen request."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Self

from rig.processes import LOOPBACK, free_port
from rig.waiting import PATIENCE


class Request(IntEnum):
    """Kafka's API keys."""

    PRODUCE = 0
    INIT_PRODUCER_ID = 22
    ADD_PARTITIONS_TO_TXN = 24
    END_TXN = 26


class Mishap(Enum):
    """What happens to a request. In each case its client sees the connection close."""

    LOST = "lost"
    UNANSWERED = "unanswered"  # the broker acts on it, and the reply is lost
    DELAYED = "delayed"  # it reaches the broker at `Trap.deliver`


@dataclass
class Trap:
    request: Request
    mishap: Mishap
    sprung: bool = False
    _released: threading.Event = field(default_factory=threading.Event)
    _delivered: threading.Event = field(default_factory=threading.Event)

    def deliver(self) -> None:
        """Let a delayed request go on, and wait until the broker has dealt with it."""
        self._released.set()
        if not self._delivered.wait(60 * PATIENCE):
            raise TimeoutError(f"the broker did not answer the delayed {self.request.name}")


class Proxy:
    """Forwards each of `ports` to the matching one of `targets`, for the length of a `with` block.

    Give `ports` to `KafkaCluster` as its advertised ports. Only connections that carry
    `client_id` are ever disturbed, so a test's own clients can use the same address.
    """

    def __init__(self, targets: Sequence[int], client_id: str = "kafka_sink") -> None:
        self.ports = [free_port() for _ in targets]
        self.targets = targets
        self._client_id = client_id.encode()
        self._lock = threading.Lock()
        self._listeners: list[socket.socket] = []
        self._links: set[_Link] = set()
        self._trap: Trap | None = None
        self._is_down = False

    def __enter__(self) -> Self:
        for port, target in zip(self.ports, self.targets, strict=True):
            self._listeners.append(socket.create_server((LOOPBACK, port)))
            _in_background(self._accept, self._listeners[-1], target)
        return self

    def __exit__(self, *_: object) -> None:
        for listener in self._listeners:
            _shut(listener)
            listener.close()
        with self._lock:
            for link in self._links:
                link.cut()

    def cut(self) -> None:
        """Close the client's connections. It may connect again at once."""
        with self._lock:
            for link in self._links:
                if link.is_watched:
                    link.cut()

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        """For the length of a `with` block, none of the client's requests gets through."""
        self._is_down = True
        try:
            self.cut()
            yield
        finally:
            self._is_down = False

    def trap(self, request: Request, mishap: Mishap) -> Trap:
        """Make the client's next request of this kind meet with a mishap."""
        with self._lock:
            self._trap = Trap(request, mishap)
            return self._trap

    def _accept(self, listener: socket.socket, target: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, listener.accept()[0], target)

    def _serve(self, client: socket.socket, target: int) -> None:
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection((LOOPBACK, target)) as broker,
        ):
            link = _Link(client, broker)
            with self._lock:
                self._links.add(link)
            replies = _in_background(link.forward_replies, self._edit_reply)
            try:
                self._forward_requests(link, replies)
            finally:
                with self._lock:
                    self._links.discard(link)
                link.cut()
                replies.join()

    def _edit_reply(self, frame: bytes) -> bytes:
        return frame

    def _forward_requests(self, link: "_Link", replies: threading.Thread) -> None:
        while True:
            frame = _read_frame(link.client)
            api_key, _, correlation_id, id_length = struct.unpack_from(">hhih", frame, 4)
            link.is_watched = frame[14 : 14 + id_length] == self._client_id
            if link.is_watched and self._is_down:
                return
            if link.is_watched and (trap := self._take_trap(api_key)):
                break
            link.broker.sendall(frame)

        link.is_watched = False
        link.last_correlation_id = correlation_id
        try:
            if trap.mishap is Mishap.DELAYED:
                _shut(link.client)
                trap.sprung = True
                trap._released.wait()
            if trap.mishap is not Mishap.LOST:
                link.broker.sendall(frame)
                replies.join()
        finally:
            trap.sprung = True
            trap._delivered.set()

    def _take_trap(self, api_key: int) -> Trap | None:
        with self._lock:
            trap = self._trap
            if trap is None or trap.request != api_key:
                return None
            self._trap = None
            return trap


class _Link:
    """A client's connection, and ours to the broker on its behalf."""

    def __init__(self, client: socket.socket, broker: socket.socket) -> None:
        self.client = client
        self.broker = broker
        self.is_watched = False
        self.last_correlation_id: int | None = None  # whose reply ends the link, unforwarded
        for end in client, broker:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self) -> None:
        _shut(self.client)
        _shut(self.broker)

    def forward_replies(self, edit: Callable[[bytes], bytes]) -> None:
        with contextlib.suppress(OSError):
            while True:
                frame = _read_frame(self.broker)
                if struct.unpack_from(">i", frame, 4)[0] == self.last_correlation_id:
                    break
                with contextlib.suppress(OSError):
                    self.client.sendall(edit(frame))
        self.cut()


def _read_frame(source: socket.socket) -> bytes:
    """One request or reply, with its length in front."""
    length = _read_exactly(source, 4)
    return length + _read_exactly(source, int.from_bytes(length))


def _read_exactly(source: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := source.recv(count - len(data), socket.MSG_WAITALL)):
            raise ConnectionResetError
        data += more
    return data


def _shut(end: socket.socket) -> None:
    """Unlike closing, this wakes the threads that are blocked on the socket."""
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _in_background(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
