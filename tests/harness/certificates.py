import subprocess


def make_certificate(folder):
    """Writes `ca.pem`, and the `cert.pem` and `key.pem` that it has signed for 127.0.0.1."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-keyout ca.key -out ca.pem -subj /CN=tests -addext keyUsage=keyCertSign",
        "-keyout key.pem -out cert.pem -subj /CN=receiver -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{request} {options}".split(), cwd=folder, check=True, capture_output=True)
