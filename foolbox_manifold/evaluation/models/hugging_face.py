"""Image classifiers of the `transformers` library."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from ...core.devices import best_device
from ...core.messages import in_brief
from .borrowed import device_of
from .extras import needed
from .normalisation import Normalisation
from .options import ModelOptions
from .torch_modules import module_victim
from .victim import Victim, own_bounds

KIND = "a Hugging Face model"
SWATCH_SIDE = 256


def from_hub(text: str, options: ModelOptions) -> Victim:
    """`text` is hf:ID, or a folder that `save_pretrained` wrote."""
    options.allow(KIND, "mean", "std")
    classifiers = needed("transformers", "hf", KIND).AutoModelForImageClassification
    try:
        model, loading = classifiers.from_pretrained(
            text.removeprefix("hf:"), output_loading_info=True, trust_remote_code=False
        )
    except Exception as error:
        raise ValueError(f"cannot load {text} as an image classifier: {in_brief(error)}") from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise ValueError(f"{text} has no trained classifier: {missing[0]} would be random; choose a fine-tuned model")
    return from_transformers(model, text, options, stays=False)


def from_transformers(given: Any, name: str, options: ModelOptions, *, stays: bool = True) -> Victim:
    """`given` is a model, whose processor is where the model came from, or a pipeline, which holds its own."""
    options.allow(KIND, "mean", "std")
    model: Any = given if isinstance(given, torch.nn.Module) else given.model
    if "ImageClassification" not in "".join(kind.__name__ for kind in type(model).__mro__):
        raise ValueError(f"{type(model).__name__} is not an image classifier; use AutoModelForImageClassification")
    device = device_of(model) if stays and options.device is None else best_device(options.device)
    own = options.mean is None and options.std is None
    found = getattr(given, "image_processor", None) or _find_processor(model.name_or_path, required=own)
    processor = None if found is None else Processor.measure(found, getattr(model.config, "num_channels", 3))
    bounds = own_bounds(processor and (0, 1), options.bounds)
    usual = (getattr(found, "image_mean", None) or 0.0, getattr(found, "image_std", None) or 1.0)
    prepare = processor.normalise if processor and own else Normalisation.of(options, bounds, *usual)
    labels = [str(label) for _, label in sorted(model.config.id2label.items())]
    return replace(
        module_victim(model, name, device, prepare, bounds),
        shape=processor.shape if processor else None,
        resize=processor.resize if processor and processor.shape else None,
        class_names=None if labels[0] == "LABEL_0" else tuple(labels),
    )


def _find_processor(source: str, required: bool) -> Any:
    try:
        if not source:
            raise OSError("it was not loaded from a folder or the hub")
        return needed("transformers", "hf", KIND).AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        if required:
            raise ValueError(
                f"cannot find the model's image processor ({in_brief(error)}); save it beside the model, or give "
                "mean and std"
            ) from error
        return None


@dataclass(frozen=True)
class Processor:
    """An image processor, split into its resize and its map of colours, so that the attack can work between them.

    Processors rescale, shift and swap channels in many ways, all affine. So the map is measured, on flat colours.

    Attributes:
        black: What a black pixel becomes.
        slopes: Row c is what a full channel c adds to that.
        shape: None if the processor keeps each image's own.
    """

    process: Any
    black: Tensor
    slopes: Tensor
    shape: tuple[int, ...] | None

    @classmethod
    def measure(cls, process: Any, channels: int) -> Processor:
        colours = torch.cat([torch.zeros(1, channels), torch.eye(channels)])
        swatches = [to_pil_image(colour.view(-1, 1, 1).expand(-1, SWATCH_SIDE, SWATCH_SIDE)) for colour in colours]
        processed = [_pixel_values(process, swatch) for swatch in swatches]
        black, *full = (values[:, values.shape[1] // 2, values.shape[2] // 2] for values in processed)
        shape, oblong = processed[0].shape, _pixel_values(process, swatches[0].resize((SWATCH_SIDE, 2 * SWATCH_SIDE)))
        return cls(process, black, torch.stack(full) - black, tuple(shape) if oblong.shape == shape else None)

    def normalise(self, points: Tensor) -> Tensor:
        # Not a matrix product, which a GPU would round to TF32.
        slopes, black = self.slopes.to(points)[..., None, None], self.black.to(points)[:, None, None]
        return (points[:, :, None] * slopes).sum(1) + black

    def resize(self, image: Image.Image | Tensor) -> Image.Image | Tensor:
        picture = to_pil_image((image * 255).round().byte()) if isinstance(image, Tensor) else image
        colours = _pixel_values(self.process, picture).permute(1, 2, 0) - self.black
        levels = (colours @ torch.linalg.pinv(self.slopes) * 255).round().clamp(0, 255).byte().permute(2, 0, 1)
        resized: Image.Image | Tensor = levels / 255 if isinstance(image, Tensor) else to_pil_image(levels)
        return resized


def _pixel_values(process: Any, image: Image.Image) -> Tensor:
    values: Tensor = process(image, return_tensors="pt")["pixel_values"][0].float()
    return values
