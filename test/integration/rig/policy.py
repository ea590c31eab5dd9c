"""A broker with a policy on new topics, as managed clusters have: a proxy before a real one."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from threading import Thread

from rig.processes import LOOPBACK
from rig.proxy import Proxy, _Link, _read_frame

_CREATE_TOPICS = 19
_LAST_PLAIN_VERSION = 4


@dataclass(frozen=True)
class NewTopic:
    name: str
    partitions: int
    replicas: int
    config: dict[str, str]


class PolicedBroker(Proxy):
    """Stands before the only broker of `bootstrap`, for the length of a `with` block.

    `policy` gives Kafka's error code for a topic that is to be refused, and else 0. Of a request
    that has both kinds, only the refused topics are answered, and the client asks again.
    """

    def __init__(self, bootstrap: str, policy: Callable[[NewTopic], int]) -> None:
        port = int(bootstrap.rpartition(":")[2])
        super().__init__([port])
        self.bootstrap = f"{LOOPBACK}:{self.ports[0]}"
        self.accepted: dict[str, NewTopic] = {}
        self._policy = policy
        self._addresses = [LOOPBACK.encode() + struct.pack(">i", p) for p in (port, self.ports[0])]

    def _edit_reply(self, frame: bytes) -> bytes:
        """Advertise our own port, so that the client stays with us."""
        return frame.replace(self._addresses[0], self._addresses[1])

    def _forward_requests(self, link: _Link, replies: Thread) -> None:
        while True:
            frame = _read_frame(link.client)
            if refusal := self._refusal(frame):
                link.client.sendall(len(refusal).to_bytes(4) + refusal)
            else:
                link.broker.sendall(frame)

    def _refusal(self, frame: bytes) -> bytes | None:
        api_key, version, correlation_id = struct.unpack_from(">hhi", frame, 4)
        if api_key != _CREATE_TOPICS:
            return None
        assert version <= _LAST_PLAIN_VERSION
        topics = _parse_topics(BytesIO(frame[12:]))
        refused = [(topic.name, code) for topic in topics if (code := self._policy(topic))]
        if not refused:
            self.accepted |= {topic.name: topic for topic in topics}
            return None
        return struct.pack(">iii", correlation_id, 0, len(refused)) + b"".join(
            _string(name) + struct.pack(">h", code) + _string("Not allowed here")
            for name, code in refused
        )


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def _parse_topics(request: BytesIO) -> list[NewTopic]:
    def number(size: int) -> int:
        return int.from_bytes(request.read(size), signed=True)

    def string() -> str:
        return request.read(number(2)).decode()

    def topic() -> NewTopic:
        name, partitions, replicas, assignments = string(), number(4), number(2), number(4)
        assert assignments == 0
        return NewTopic(name, partitions, replicas, {string(): string() for _ in range(number(4))})

    string()  # the client's id
    return [topic() for _ in range(number(4))]
