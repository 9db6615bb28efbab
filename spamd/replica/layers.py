"""The personal layers that one process holds, least recently used first, within a budget of memory."""

from collections import OrderedDict

from spamd.model.scoring import PersonalLayer


class LayerCache:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.nbytes = 0
        self._reserved = 0
        self._layers: OrderedDict[str, tuple[PersonalLayer, int]] = OrderedDict()

    def __contains__(self, user: str) -> bool:
        return user in self._layers

    def __len__(self) -> int:
        return len(self._layers)

    def get(self, user: str) -> PersonalLayer | None:
        if user not in self._layers:
            return None
        self._layers.move_to_end(user)
        return self._layers[user][0]

    def put(self, user: str, layer: PersonalLayer) -> None:
        """Add a layer, or weigh it again after a change. The newest stays even if it is over the budget."""
        size = layer.nbytes
        self.nbytes += size - self._layers.pop(user, (layer, 0))[1]
        self._layers[user] = layer, size
        self._trim()

    def reserve(self, nbytes: int) -> None:
        """Keep room for a layer that is being built. A negative number gives it back."""
        self._reserved += nbytes
        self._trim()

    def _trim(self) -> None:
        while self.nbytes + self._reserved > self.budget and len(self._layers) > 1:
            self.nbytes -= self._layers.popitem(last=False)[1][1]
