"""The sandbox's generated secrets, and the providers file that uses them."""

import json
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

PROJECT = "sandbox"
SERVICE_ACCOUNT = "notifier@sandbox.example"
ACCOUNT_SID = "AC" + "0" * 32
SENDER = "+12025550100"


@dataclass(frozen=True)
class Credentials:
    google_key: str
    auth_token: str

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "credentials.json"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            pem = rsa.generate_private_key(65537, 2048).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
            path.write_text(json.dumps(asdict(cls(pem.decode(), secrets.token_hex(16)))))
        return cls(**json.loads(path.read_text()))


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
    path = folder / "providers.toml"
    path.write_text(f"""\
[android]
kind = "fcm"
rate = 10000
credentials_file = "service-account.json"
base_url = "{url}"
http2 = true

[sms-main]
kind = "twilio"
rate = 200
base_url = "{url}"
account_sid = "{ACCOUNT_SID}"
auth_token = "{credentials.auth_token}"
sender = "{SENDER}"

[mail]
kind = "smtp"
rate = 500
host = "127.0.0.1"
port = {smtp_port}
tls = "none"
sender = "Notifier <hello@example.com>"
""")
    return path
