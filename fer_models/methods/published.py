"""What the published methods have in common, so that the board compares the methods themselves."""

from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from fer_models.methods.base import Method
from fer_models.methods.layers import even_levels
from fer_models.training.recipe import Recipe

alike = partial(Recipe, augment=0.75, erase=0.15)  # on a CPU; on a GPU, all get the default augmentation
DAMAGE = ("occlusion", "rotation")
CONTRAST = 0.22  # the deviation of a typical face's grey levels


class Published(Method):
    """Its options include `levels`."""

    new_options: ClassVar[dict[str, Any]] = {"levels": True}

    def levelled(self, images: Tensor) -> Tensor:
        """Mid grey on average, with a typical contrast. The darkest and lightest pixels may leave 0..1."""
        return 0.5 + CONTRAST * even_levels(images) if self.options["levels"] else images
