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

delta = nvtx.CounterSemantics(value_type=nvtx.CounterValueType.DELTA)
sent = model.get_counter("sent", int, semantics=delta)
sent.sample(10)
sent.sample(10)
for device in range(2):
    queue = model.get_counter("queue", int, scope=f"GPU[CUDAID:{device}]")
    queue.sample(5)
queue.sample_no_value(nvtx.CounterNoValueReason.ZERO)
