"""The sample information passed to a fit besides the responses: traits, groups, weights and anchors."""

from typing import Any, NamedTuple

from rgfast.errors import InputError
from rgfast.generation import Sample


class FitOptions(NamedTuple):
    """The analysis settings that select sample information for a fit. The defaults select none."""

    use_traits: bool = False
    use_groups: bool = False
    use_weights: bool = False
    anchor_items: int = 0
    fix_chance: bool = False

    def build_arguments(self, sample: Sample) -> dict[str, Any]:
        """Return keyword arguments for `fit`. Traits, groups and weights that `sample` lacks are None."""
        metadata = sample.data.context
        return {
            "traits": sample.traits if self.use_traits else None,
            "groups": metadata.groups if self.use_groups else None,
            "weights": metadata.weights if self.use_weights else None,
            "anchors": self._select_anchors(sample) if self.anchor_items else None,
            "fix_chance": self.fix_chance,
        }

    def _select_anchors(self, sample: Sample) -> Any:
        if (items := sample.items) is None:
            raise InputError(
                "anchor_items requires the true item parameters, but Sample.curves is None. "
                "Set curves in the generator."
            )
        if self.anchor_items > items.height:
            raise InputError(
                f"anchor_items is {self.anchor_items}, above the number of items ({items.height})."
            )
        return items.head(self.anchor_items)
