"""The trace that SessionOptions.enable_profiling asks for."""

import json
import time


class Profile:
    def __init__(self, prefix: str) -> None:
        self.path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{time.time_ns() % 10**9}.json"
        self.start_ns = time.time_ns()
        self.start = time.monotonic()  # the engine's clock
        self.steps: list[tuple[str, str, list[str], float, float]] = []

    def write(self) -> str:
        events = [
            {
                "cat": "Node",
                "name": f"{nodes[0] if nodes else op}_kernel_time",
                "ph": "X",
                "pid": 1,
                "tid": 1,
                "ts": round(1e6 * (start - self.start)),
                "dur": round(1e6 * (end - start)),
                "args": {"op_name": op, "provider": "CPUExecutionProvider", "kernel": kernel, "nodes": nodes},
            }
            for op, kernel, nodes, start, end in self.steps
        ]
        with open(self.path, "w") as file:
            json.dump(events, file)
        return self.path
