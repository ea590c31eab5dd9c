"""A certificate authority for tests of TLS."""

from dataclasses import dataclass
from pathlib import Path

from rig import processes

_NEW_CERTIFICATE = ("openssl", "req", "-x509", "-days", "2", "-newkey", "ec")
_CURVE = ("-pkeyopt", "ec_paramgen_curve:prime256v1")


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        self._directory = directory
        self._own = self._make("authority", ["-nodes"])
        self.certificate = self._own.certificate

    def issue(
        self, name: str, *, host: str = f"IP:{processes.LOOPBACK}", password: str | None = None
    ) -> Identity:
        signer = ["-CA", str(self._own.certificate), "-CAkey", str(self._own.key)]
        use = ["-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE"]
        protection = ["-passout", f"pass:{password}"] if password else ["-nodes"]
        return self._make(name, [*signer, *use, *protection])

    def _make(self, name: str, arguments: list[str]) -> Identity:
        made = Identity(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        files = ["-out", str(made.certificate), "-keyout", str(made.key)]
        processes.run([*_NEW_CERTIFICATE, *_CURVE, "-subj", f"/CN={name}", *files, *arguments])
        processes.give_to_server_user(made.key)
        return made
