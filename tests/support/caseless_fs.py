"""Mounts a view of a folder in which names match in any case and Unicode form, as they do on macOS.

Usage: caseless_fs.py STORAGE MOUNT_POINT
"""

import os
import sys
import unicodedata

import fuse

STORAGE, MOUNT_POINT = sys.argv[1:]


def folded(name):
    return unicodedata.normalize("NFC", name.lower())


def stored(path):
    """The place in the storage of a path in the view. A name that matches nothing keeps its spelling."""
    place = STORAGE + path
    if path == "/" or os.path.lexists(place):
        return place
    parent, name = os.path.split(path)
    folder = stored(parent)
    matches = [listed for listed in os.listdir(folder) if folded(listed) == folded(name)]
    return os.path.join(folder, matches[0] if matches else name)


def on_stored_path(function):
    return staticmethod(lambda path, *arguments: function(stored(path), *arguments))


class CaselessView(fuse.Operations):
    use_ns = True

    chmod = on_stored_path(os.chmod)
    chown = on_stored_path(os.lchown)
    mkdir = on_stored_path(os.mkdir)
    mknod = on_stored_path(os.mknod)
    open = on_stored_path(os.open)
    readlink = on_stored_path(os.readlink)
    rmdir = on_stored_path(os.rmdir)
    unlink = on_stored_path(os.unlink)

    def getattr(self, path, handle=None):
        found = os.lstat(stored(path)) if handle is None else os.fstat(handle)
        attributes = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")}
        return attributes | {name: attributes[name + "_ns"] for name in ("st_atime", "st_mtime", "st_ctime")}

    def statfs(self, path):
        found = os.statvfs(STORAGE)
        return {name: getattr(found, name) for name in dir(found) if name.startswith("f_")}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(stored(path))]

    def create(self, path, mode):
        return os.open(stored(path), os.O_CREAT | os.O_RDWR, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def truncate(self, path, size, handle=None):
        os.truncate(stored(path) if handle is None else handle, size)

    def release(self, path, handle):
        os.close(handle)

    def utimens(self, path, times):
        os.utime(stored(path), ns=times, follow_symlinks=False)

    def link(self, path, existing):
        os.link(stored(existing), stored(path), follow_symlinks=False)

    def symlink(self, path, target):
        os.symlink(target, stored(path))

    def rename(self, old, new):
        source, destination = stored(old), stored(new)
        # A file that is replaced keeps its spelling. One that is renamed to itself gets the new spelling.
        if source == destination:
            destination = os.path.join(os.path.dirname(source), os.path.basename(new))
        os.rename(source, destination)


os.umask(0)
# The kernel must cache nothing, because it does not know that two names are one file.
NO_CACHE = {"attr_timeout": 0, "entry_timeout": 0, "negative_timeout": 0}
fuse.FUSE(CaselessView(), MOUNT_POINT, foreground=True, nothreads=True, use_ino=True, **NO_CACHE)
