"""How the Recorders of a distributed loop agree.

They use PyTorch's key-value store, so they call no collective and need no device, and the leader can also record alone.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sluice.errors import InputError, SluiceError

LEAVING_SECONDS = 600
_openings: Counter[str] = Counter()


class Ranks:
    def __init__(self, out: Path) -> None:
        distributed = sys.modules.get("torch.distributed")
        self._store: Any = None
        self.rank, self.count = 0, 1
        if distributed and distributed.is_available() and distributed.is_initialized():
            self.rank, self.count = distributed.get_rank(), distributed.get_world_size()
            self._store = distributed.distributed_c10d._get_default_store() if self.count > 1 else None
        elif int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise InputError("WORLD_SIZE is set, so make the Recorder after torch.distributed.init_process_group")
        _openings[str(out)] += 1
        self._prefix = f"sluice/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '')}/{out}/{_openings[str(out)]}"
        self._shared: Counter[str] = Counter()
        if self._store:
            self._store.add(f"{self._prefix}/present", 1)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader(self, topic: str, work: Callable[[], Any]) -> Any:
        """Every rank gets what `work` gives on the leader, or its error."""
        if not self._store:
            return work()
        self._shared[topic] += 1
        key = f"{self._prefix}/{topic}/{self._shared[topic]}"
        if not self.leads:
            outcome = json.loads(self._store.get(key))
            if "error" in outcome:
                raise SluiceError(f"rank 0: {outcome['error']}")
            return outcome["answer"]
        try:
            answer = work()
        except Exception as error:
            self._store.set(key, json.dumps({"error": str(error)}))
            raise
        self._store.set(key, json.dumps({"answer": answer}))
        return answer

    def leave(self, *, has_finished: bool) -> bool:
        """Once this rank's rows are committed. The leader waits, and learns whether all ranks have finished."""
        if not self._store or (self.leads and not has_finished):
            return has_finished
        self._store.add(f"{self._prefix}/failed", int(not has_finished))
        self._store.add(f"{self._prefix}/present", -1)
        deadline = time.monotonic() + LEAVING_SECONDS
        while self.leads and self._store.add(f"{self._prefix}/present", 0) > 0:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return not self.leads or bool(self._store.add(f"{self._prefix}/failed", 0) == 0)
