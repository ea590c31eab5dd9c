"""A broker with a listener for each way of logging in, and with ACLs."""

import base64
import json
import time
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from rig import processes
from rig.broker import KafkaCluster
from rig.certificates import Authority
from rig.processes import LOOPBACK
from rig.waiting import wait_for

# For PLAIN. All but "limited" may do anything, as may clients that do not log in.
PASSWORDS = {"alice": "first-Zq7-secret", "bobby": "second-Xw4-secret", "limited": "third-Vn2"}

_PROTOCOLS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
_MODULES = "org.apache.kafka.common.security"


def unsigned_token(subject: str, lifetime_s: int = 3600) -> str:
    """A JWT that the broker's default validator accepts until it expires."""
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": subject, "iat": now - 7200, "exp": now + lifetime_s}]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
    return "".join(part.decode().rstrip("=") + "." for part in encoded)


def _login_settings() -> dict[str, object]:
    users = " ".join(f'user_{name}="{password}"' for name, password in PASSWORDS.items())
    modules = {
        "plain": f"plain.PlainLoginModule required {users}",
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    return {
        "listener.name.sasl.sasl.enabled.mechanisms": ",".join(modules).upper(),
        "listener.name.mtls.ssl.client.auth": "required",
        "connection.failed.authentication.delay.ms": 0,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:alice;User:bobby;User:CN=client",
        **{
            f"listener.name.sasl.{mechanism}.sasl.jaas.config": f"{_MODULES}.{module};"
            for mechanism, module in modules.items()
        },
    }


class SecuredKafka(KafkaCluster):
    """`bootstrap` is in plain text, for the test itself. `address` gives the other listeners."""

    def __init__(self, directory: Path) -> None:
        self.authority = Authority(directory / "authority")
        own = self.authority.issue("broker")
        keystore = directory / "keystore.pem"
        keystore.write_text(own.key.read_text() + own.certificate.read_text())

        self._ports = {name: processes.free_port() for name in _PROTOCOLS}
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            **_login_settings(),
        }
        listeners = {name: (_PROTOCOLS[name], port) for name, port in self._ports.items()}
        super().__init__(directory, settings=settings, listeners=listeners)

    def address(self, listener: str) -> str:
        return f"{LOOPBACK}:{self._ports[listener]}"

    def options(self, listener: str) -> dict[str, str]:
        """What a sink needs for a listener, credentials apart."""
        return {
            "bootstrap.servers": self.address(listener),
            "security.protocol": _PROTOCOLS[listener].lower(),
            "ssl.ca.pem": self.authority.certificate.read_text(),
        }

    def set_scram_password(self, user: str, password: str) -> None:
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        change = UserScramCredentialUpsertion(user, info, password.encode())
        self.admin.alter_user_scram_credentials([change])[user].result()

    def allow(self, user: str, operation: str, kind: str, prefix: str) -> None:
        """Allow an operation, such as "WRITE", on each "TOPIC" or other thing with this prefix."""
        fields = (
            ResourceType[kind],
            prefix,
            ResourcePatternType.PREFIXED,
            f"User:{user}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for creation in self.admin.create_acls([AclBinding(*fields)]).values():
            creation.result()
        wait_for(lambda: self.admin.describe_acls(AclBindingFilter(*fields)).result(), "the ACL")
