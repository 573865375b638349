"""Makes archives for tests, of any members at all."""

import io
import tarfile
import warnings
import zipfile

TIME = 1_700_000_000


def member(name, content=b"", **facts):
    """A tar member. `facts` are those of TarInfo."""
    info = tarfile.TarInfo(name)
    for key, value in {"size": len(content), "mtime": TIME, **facts}.items():
        setattr(info, key, value)
    return info, content


def link(name, target, kind=tarfile.SYMTYPE):
    return member(name, type=kind, linkname=target)


def hard_link(name, target):
    return link(name, target, tarfile.LNKTYPE)


def tar_of(members, mode="w", **options):
    """From a list of members, or a dict of names and contents."""
    if isinstance(members, dict):
        members = [member(*item) for item in members.items()]
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode, **options) as archive:
        for info, content in members:
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def zip_of(files, method=zipfile.ZIP_STORED, comment=b"", system=3, attributes=0o100644 << 16):
    """From a dict, or pairs, of names and contents."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.comment = comment
        for name, content in files.items() if isinstance(files, dict) else files:
            info = zipfile.ZipInfo(name, (2023, 11, 14, 22, 13, 20))
            info.create_system = system
            info.external_attr = attributes
            archive.writestr(info, content, method)
    return out.getvalue()
