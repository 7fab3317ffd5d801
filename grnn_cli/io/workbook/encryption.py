"""Detection of password-protected workbooks, which python-calamine reports as an unknown format."""

import io
import re
import zipfile

from grnn_cli.errors import InputError

ODS_MANIFEST = "META-INF/manifest.xml"
# An encrypted .xlsx or .xlsb is a compound file. This is the directory entry of its payload:
# the name padded to 64 bytes, the name's length, and the object type "stream".
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le").ljust(64, b"\0") + b"\x22\x00\x02"
# An encrypted .xls starts with the BIFF records BOF, optionally WriteProtect, and FilePass.
_FILE_PASS = re.compile(
    rb"\x09\x08(?:\x10\x00\x00\x06\x05\x00.{12}|\x08\x00\x00\x05\x05\x00.{4})"
    rb"(?:\x86\x00\x00\x00)?\x2f\x00",
    re.DOTALL,
)


def check_not_encrypted(data: bytes, source: str) -> None:
    if _is_encrypted(data):
        raise InputError(
            f"{source} is encrypted with a password. Open it in Excel or LibreOffice and save a "
            "copy without the password, or export the sheet as CSV."
        )


def _is_encrypted(data: bytes) -> bool:
    if not data.startswith(b"PK"):
        return _ENCRYPTED_PACKAGE in data or _FILE_PASS.search(data) is not None
    archive = zipfile.ZipFile(io.BytesIO(data))
    if any(member.flag_bits & 1 for member in archive.infolist()):  # ZIP encryption
        return True
    if ODS_MANIFEST not in archive.namelist():
        return False
    with archive.open(ODS_MANIFEST) as manifest:
        return b"encryption-data" in manifest.read(2**20)
