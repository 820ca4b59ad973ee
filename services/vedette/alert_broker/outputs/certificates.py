"""TLS settings from the files that TAK servers hand out: PKCS#12, or PEM."""

import secrets
import ssl
import tempfile
from pathlib import Path

from vedette.errors import InputError
from vedette.files import read_whole
from vedette.runtime.secrets import reveal
from vedette.site.alerts import Tak


def tak_context(tak: Tak, site_dir: Path) -> ssl.SSLContext:
    """Always checks the server. Raises `InputError` with the cause alone."""
    password = reveal(tak.password, site_dir).encode() if tak.password else b""
    blamed = f"ca_file {tak.ca_file}"
    try:
        authority = _as_pem(site_dir / tak.ca_file, password)[0] if tak.ca_file else None
        context = ssl.create_default_context(cadata=authority and authority.decode("ascii"))
        if tak.cert_file:
            blamed = f"cert_file {tak.cert_file}"
            blamed += f", key_file {tak.key_file}" if tak.key_file else ""
            pem, password = _as_pem(site_dir / tak.cert_file, password, with_key=True)
            with tempfile.NamedTemporaryFile() as file:  # `ssl` takes a key only from a file
                file.write(pem)
                file.flush()
                key_path = site_dir / tak.key_file if tak.key_file else None
                context.load_cert_chain(file.name, key_path, lambda: password)
    except (ValueError, ssl.SSLError):
        cause = "not PEM or PKCS#12 with what is needed in it, or its password is wrong"
        raise InputError(f"{blamed}: {cause}") from None
    except OSError as error:
        raise InputError(f"{blamed}: {error.strerror}") from None
    return context


def _as_pem(path: Path, password: bytes, with_key: bool = False) -> tuple[bytes, bytes]:
    """Its content, and the password that the key in that now has."""
    content = read_whole(path)
    if b"-----BEGIN" in content:
        return content, password
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.serialization import pkcs12

    key, own, others = pkcs12.load_key_and_certificates(content, password or None)
    pem = b"".join(each.public_bytes(forms.Encoding.PEM) for each in (own, *others) if each)
    if not pem:
        raise ValueError
    if with_key and key:
        password = secrets.token_hex().encode()
        locked = forms.BestAvailableEncryption(password)
        pem += key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, locked)
    return pem, password
