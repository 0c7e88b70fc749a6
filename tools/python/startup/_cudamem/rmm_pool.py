"""Puts an adaptor in front of each pool that the program makes a device's resource in RMM."""

import functools
import sys
import weakref
from typing import Any

from . import runtime
from .holder import Holder
from .notices import UnknownVersionError

YEARS = {"25", "26"}
_POOLS = {f"{kind}MemoryResource" for kind in ("Arena", "Binning", "FixedSize", "Pool")}


def _is_pool(resource: Any) -> bool:
    return type(resource).__name__ in _POOLS


def _has_pool(resource: Any) -> bool:
    upstream = getattr(resource, "upstream_mr", None)
    return _is_pool(resource) or (upstream is not None and _has_pool(upstream))


class Adaptor:
    """The program can reach its resource past this, so a mark ends when that has the block."""

    def __init__(self, resource: Any) -> None:
        unmark = runtime.function("__cudamem_python_unmark")

        def release(block: tuple[int, int, Any]) -> None:
            unmark(block[0])
            resource.deallocate(*block)

        self.resource = resource
        self._release = release
        # An adaptor in front of the pool would count the blocks that are held.
        self._may_hold = _is_pool(resource)
        self._holder = Holder(release)

    def allocate(self, size: int, stream: Any) -> int:
        address: int
        try:
            address = self.resource.allocate(size, stream)
        except MemoryError:
            self._holder.give_back(everything=True)
            address = self.resource.allocate(size, stream)
        runtime.function("__cudamem_python_mark")(b"RMM", address, size)
        return address

    def stop_holding(self) -> None:
        self._may_hold = False
        self._holder.give_back(everything=True)

    def deallocate(self, address: int, size: int, stream: Any) -> None:
        # Another stream may be gone by the time that the block is due.
        if self._may_hold and size != 0 and stream.is_default():
            self._holder.free(address, (address, size, stream))
        else:
            self._release((address, size, stream))


def follow(rmm: Any) -> None:
    if rmm.__version__.partition(".")[0] not in YEARS:
        raise UnknownVersionError("RMM", rmm.__version__)
    mr = rmm.mr
    current_device = sys.modules["rmm._cuda.gpu"].getDevice
    get, put, initialise = mr.get_per_device_resource, mr.set_per_device_resource, mr._initialize
    adaptors: weakref.WeakKeyDictionary[Any, Adaptor] = weakref.WeakKeyDictionary()

    class Resource(mr.CallbackMemoryResource):  # type: ignore[misc, name-defined]
        pass

    @functools.wraps(get)
    def get_theirs(device: int) -> Any:
        resource = get(device)
        if not isinstance(resource, Resource):
            return resource
        return adaptors[resource].resource

    @functools.wraps(put)
    def put_ours(device: int, mr: Any) -> None:
        # The next adaptor could not get these back when memory runs out.
        if isinstance(before := get(device), Resource):
            adaptors[before].stop_holding()
        if _has_pool(mr):
            adaptor = Adaptor(mr)
            mr = Resource(adaptor.allocate, adaptor.deallocate)
            adaptors[mr] = adaptor
        put(device, mr)

    @functools.wraps(initialise)
    def initialise_ours(*args: Any, **kwargs: Any) -> None:
        initialise(*args, **kwargs)
        devices = kwargs.get("devices", 0) or 0
        for device in [devices] if isinstance(devices, int) else devices:
            put_ours(device, get_theirs(device))

    mr._initialize = initialise_ours
    mr.set_per_device_resource = put_ours
    mr.set_current_device_resource = lambda mr: put_ours(current_device(), mr)
    mr.get_per_device_resource = get_theirs
    mr.get_per_device_resource_type = lambda device: type(get_theirs(device))
    mr.get_current_device_resource = lambda: get_theirs(current_device())
    mr.get_current_device_resource_type = lambda: type(get_theirs(current_device()))
