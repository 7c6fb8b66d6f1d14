"""The calls of the package `nvtx`."""

import numpy
import nvtx


@nvtx.annotate(domain="data", category="disk")
def load() -> None:
    nvtx.mark("ready 前", domain="data", payload=0.5)


request = nvtx.start_range("request", color="green")
for step in range(2):
    with nvtx.annotate("step", color="red", payload=step):
        load()
nvtx.end_range(request)

nvtx.push_range("an array", payload=numpy.arange(3))
nvtx.pop_range()

model = nvtx.get_domain("model")
model.get_counter("loss", float).sample(0.25)
model.get_counter("tokens", int).sample(7)
