"""The sandbox's generated secrets, and the providers file that uses them."""

import hmac
import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

PROJECT = "sandbox"
SERVICE_ACCOUNT = "notifier@sandbox.example"
ACCOUNT_SID = "AC" + "0" * 32
API_KEY = "SK" + "0" * 32
SENDER = "+12025550100"
VONAGE_KEY = "0000abcd"
VONAGE_SENDER = "+12025550101"
WHATSAPP_NUMBER_ID = "100000000000001"
APPLE_TEAM_ID = "SANDBOXTEA"
APPLE_KEY_ID = "SANDBOXKEY"
APPLE_TOPIC = "com.example.app"
# The host in the sandbox's subscriptions. It has no port, since each start picks another.
PUSH_SERVICE = "push.localhost"


@dataclass(frozen=True)
class Credentials:
    google_key: str
    apple_key: str
    auth_token: str
    vonage_secret: str
    vonage_signature_secret: str

    @property
    def api_secret(self) -> str:
        """Return the secret of Twilio's API key.

        It is derived, so that a stored file without it still loads.
        """
        return self.auth_token[::-1]

    @property
    def vapid_key(self) -> ec.EllipticCurvePrivateKey:
        return self.p256_key("vapid")

    def whatsapp(self, name: str) -> str:
        return self.derive(name).hex()[:32]

    def p256_key(self, name: str) -> ec.EllipticCurvePrivateKey:
        # One byte short, which keeps the number below the curve's order.
        return ec.derive_private_key(int.from_bytes(self.derive(name)[1:]), ec.SECP256R1())

    def derive(self, name: str) -> bytes:
        """Return a further secret, which is the same at every start."""
        return hmac.digest(self.auth_token.encode(), name.encode(), "sha256")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "credentials.json"
        with suppress(FileNotFoundError, TypeError):
            return cls(**json.loads(path.read_text()))
        made = cls(
            google_key=_pem(rsa.generate_private_key(65537, 2048)),
            apple_key=_pem(ec.generate_private_key(ec.SECP256R1())),
            auth_token=secrets.token_hex(16),
            vonage_secret=secrets.token_hex(8),
            vonage_signature_secret=secrets.token_hex(16),
        )
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.write_text(json.dumps(asdict(made)))
        return made


def _pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def write_providers_file(folder: Path, port: int, smtp_port: int) -> Path:
    credentials, url = Credentials.load(folder), f"http://127.0.0.1:{port}"
    service_account = {
        "type": "service_account",
        "project_id": PROJECT,
        "client_email": SERVICE_ACCOUNT,
        "private_key": credentials.google_key,
        "token_uri": f"{url}/token",
    }
    (folder / "service-account.json").write_text(json.dumps(service_account))
    (folder / "apple.p8").write_text(credentials.apple_key)
    (folder / "vapid.pem").write_text(_pem(credentials.vapid_key))
    path = folder / "providers.toml"
    path.write_text(f"""\
[android]
kind = "fcm"
rate = 10000
credentials_file = "service-account.json"
base_url = "{url}"
http2 = true

[ios]
kind = "apns"
rate = 10000
key_file = "apple.p8"
key_id = "{APPLE_KEY_ID}"
team_id = "{APPLE_TEAM_ID}"
topic = "{APPLE_TOPIC}"
base_url = "{url}"

[browsers]
kind = "webpush"
rate = 1000
private_key_file = "vapid.pem"
subject = "mailto:hello@example.com"
allowed_hosts = ["{PUSH_SERVICE}"]
base_url = "{url}"
http2 = true

[sms-main]
kind = "twilio"
rate = 200
base_url = "{url}"
account_sid = "{ACCOUNT_SID}"
auth_token = "{credentials.auth_token}"
sender = "{SENDER}"

[sms-backup]
kind = "vonage"
rate = 30
priorities = ["critical", "transactional"]
base_url = "{url}"
api_key = "{VONAGE_KEY}"
api_secret = "{credentials.vonage_secret}"
signature_secret = "{credentials.vonage_signature_secret}"
sender = "{VONAGE_SENDER}"

[mail]
kind = "smtp"
rate = 500
host = "127.0.0.1"
port = {smtp_port}
tls = "none"
sender = "Notifier <hello@example.com>"

[whatsapp]
kind = "whatsapp"
rate = 80
base_url = "{url}"
phone_number_id = "{WHATSAPP_NUMBER_ID}"
access_token = "{credentials.whatsapp("access_token")}"
app_secret = "{credentials.whatsapp("app_secret")}"
verify_token = "{credentials.whatsapp("verify_token")}"
""")
    return path
