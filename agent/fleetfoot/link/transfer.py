"""Files on the link: compressed whole, whose checksum covers them, and then cut into chunks."""

import zlib
from collections import OrderedDict
from collections.abc import Hashable

from fleetfoot.errors import InputError
from fleetfoot.link.messages import MAX_FILE_BYTES, UPLOAD_BYTES, Upload
from fleetfoot.link.refusal import RefusedError

MAX_UPLOADS = 4
_TOO_LARGE = f"a file may be up to {MAX_FILE_BYTES // 2**20} MiB"


def chunks(content: bytes) -> list[Upload]:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(_TOO_LARGE)
    data = zlib.compress(content)
    return [Upload(at, data[at : at + UPLOAD_BYTES]) for at in range(0, len(data), UPLOAD_BYTES)]


def inflated(data: bytes | bytearray, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(data, limit_bytes + 1)
    except zlib.error:
        content = b""
    if len(content) > limit_bytes:
        raise InputError(f"the content is larger than the limit of {limit_bytes} bytes")
    if not inflater.eof:
        raise InputError("the file is incomplete, or changed on the way; try again")
    return content


class Uploads:
    """What the last few senders have uploaded, and not yet saved."""

    def __init__(self) -> None:
        self._drafts: OrderedDict[Hashable, bytearray] = OrderedDict()

    def add(self, sender: Hashable, chunk: Upload) -> None:
        """A chunk may be sent again, but none may be left out."""
        draft = self._drafts.get(sender, bytearray())
        if chunk.offset > len(draft):
            raise RefusedError("conflict", "the upload was interrupted; start it again")
        if chunk.offset > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE)
        draft[chunk.offset :] = chunk.data
        self._drafts[sender] = draft
        self._drafts.move_to_end(sender)
        if len(self._drafts) > MAX_UPLOADS:
            self._drafts.popitem(last=False)

    def take(self, sender: Hashable) -> bytearray:
        return self._drafts.pop(sender, bytearray())
