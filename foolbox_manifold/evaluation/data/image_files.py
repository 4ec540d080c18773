"""Image files as upright 8-bit pictures that keep their content."""

import io
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

MOST_PIXELS = 120_000_000
NOT_PICTURES = ("BUFR", "GRIB", "HDF5", "MPEG", "PDF")  # which Pillow knows, but cannot decode
NEED_A_PLUGIN = (".avif", ".dcm", ".heic", ".heif", ".jxl")  # so that they are refused, and not passed over
LYING_ON_A_SIDE = (5, 6, 7, 8)  # EXIF orientations
DIMMEST = 16  # an image that stays under this of 255 levels would be all but blank


@dataclass(frozen=True)
class ImageFile:
    """A file, or its bytes, that is not yet decoded."""

    content: Path | bytes
    name: str

    @classmethod
    def at(cls, path: Path) -> ImageFile:
        return cls(path, str(path))

    def size(self) -> tuple[int, int]:
        """The upright width and height, from the header."""
        with self._opened() as image:
            # The PNG plugin's own method would decode the pixels.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            # The TIFF plugin has turned the size already.
            turned = orientation in LYING_ON_A_SIDE and image.format != "TIFF"
            return (image.height, image.width) if turned else image.size

    def decoded(self) -> Image.Image:
        with self._opened() as image:
            if image.format == "TIFF" and (pages := getattr(image, "n_frames", 1)) > 1:
                raise ValueError(f"it has {pages} pages; save each as a file of its own")
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
            return image

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            with (
                self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content) as file,
                Image.open(file) as image,
            ):
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                yield image
        except Image.DecompressionBombError:
            raise ValueError(
                f"the image {self.name} is past the limit of {MOST_PIXELS // 10**6} megapixels; shrink it"
            ) from None
        except UnidentifiedImageError:
            raise ValueError(
                f"cannot read the image {self.name}: it is damaged, or in a format that Pillow does not open"
            ) from None
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise ValueError(f"cannot read the image {self.name}: {error}") from error


def has_image_suffix(name: str) -> bool:
    suffix = Path(name).suffix.lower()
    return suffix in NEED_A_PLUGIN or Image.registered_extensions().get(suffix, "PDF") not in NOT_PICTURES


def is_image(path: Path) -> bool:
    """By its suffix, so that a damaged image is refused, or else by its content."""
    if has_image_suffix(path.name):
        return True
    if not path.is_file():
        return False
    try:
        with Image.open(path) as image:
            return image.format not in NOT_PICTURES
    except Image.DecompressionBombError:
        return True
    except OSError, ValueError:
        return False


def plain_name(path: str | os.PathLike[str]) -> str:
    """macOS writes accents as separate marks, and some file names are not valid text at all."""
    return unicodedata.normalize("NFC", os.fspath(path).encode(errors="replace").decode())


def in_mode(image: Image.Image, mode: str, name: str) -> Image.Image:
    """As "L" or "RGB". Pillow's own conversion would clip deep values, and lose what transparency draws."""
    if image.mode == "F" or image.mode.startswith("I"):
        image = _in_8_bits(image, name)
    elif image.mode in ("RGBA", "RGBa", "LA", "PA") or "transparency" in image.info:
        image = _on_a_backdrop(image if image.mode == "RGBA" else image.convert("RGBA"))
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _in_8_bits(image: Image.Image, name: str) -> Image.Image:
    values = np.asarray(image)
    least, most = values.min(), values.max()
    if least >= 0 and image.mode == "F" and most <= 1:
        levels = (values * 255).round()
    elif least >= 0 and most <= 255 and (image.mode == "I" or most == 0 or (image.mode == "F" and most >= DIMMEST)):
        levels = values
    elif least >= 0 and DIMMEST * 256 <= most < 2**16:
        levels = values // 256
    else:
        raise ValueError(
            f"the values of {name} span {least:g} to {most:g}, which does not show what stands for white; "
            "save it with 8 bits, with all of 16 bits, or as floats from 0 to 1"
        )
    return Image.fromarray(levels.astype(np.uint8))


def _on_a_backdrop(image: Image.Image) -> Image.Image:
    alpha = image.getchannel("A")
    # Some programs leave an unused alpha channel at zero.
    if alpha.getextrema() in ((255, 255), (0, 0)):
        return image
    is_white = not any(image.convert("L").histogram(alpha)[:-DIMMEST])
    backdrop = Image.new("RGB", image.size, "black" if is_white else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop
