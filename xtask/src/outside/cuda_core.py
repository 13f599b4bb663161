"""An ordinary cuda.core program on two GPUs. With the argument `racy` it leaves out one wait."""

import ctypes
import sys

import numpy
from cuda.core import Buffer, Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

SOURCE: str = """
template <class T> __global__ void add(T* x, T value, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) x[i] += value;
}
"""
COUNT: int = 1000
CONFIG = LaunchConfig(grid=4, block=256)


def values(pinned: Buffer) -> numpy.ndarray:
    return numpy.ctypeslib.as_array((ctypes.c_float * COUNT).from_address(int(pinned.handle)))


def main(is_racy: bool) -> None:
    # Before any call to the driver, so NVRTC has to be found by itself.
    program = Program(SOURCE, "c++", ProgramOptions(std="c++17", arch="sm_90"))
    code = program.compile("cubin", name_expressions=["add<float>"])
    near, far = Device(0), Device(1)
    add = code.get_kernel("add<float>")
    far.set_current()
    second = far.create_stream()
    y = far.allocate(4 * COUNT, stream=second)
    second.sync()

    near.set_current()
    first, host = near.create_stream(), LegacyPinnedMemoryResource().allocate(4 * COUNT)
    x = near.allocate(4 * COUNT, stream=first)
    values(host)[:] = numpy.arange(COUNT)
    start = first.record(options={"timing_enabled": True})
    x.copy_from(host, stream=first)
    launch(first, CONFIG, add, x, numpy.float32(1), numpy.uint64(COUNT))
    host.copy_from(x, stream=first)
    ready = first.record(options={"timing_enabled": True})

    far.set_current()
    builder = far.create_graph_builder().begin_building()
    launch(builder, CONFIG, add, y, numpy.float32(10), numpy.uint64(COUNT))
    graph = builder.end_building().complete()
    if not is_racy:
        second.wait(ready)
    y.copy_from(host, stream=second)
    graph.upload(second)
    for _ in range(3):
        graph.launch(second)
    host.copy_from(y, stream=second)
    second.sync()
    ready.sync()
    assert ready - start > 0
    assert is_racy or (values(host) == numpy.arange(COUNT) + 31).all(), values(host)


main(sys.argv[1:] == ["racy"])
