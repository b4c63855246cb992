import gzip
import http.server
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from running import QUIET, SMALL_UNET, refusal, sample, train
from torchvision import datasets

import driftlab
from driftlab import data, process, samplers
from driftlab.data import folder_cache
from driftlab.data.module import DataModule
from driftlab.data.resizing import resized
from driftlab.inference.model import Model
from driftlab.runtime.errors import DriftlabError
from driftlab.spaces import ImageSpace, space_of

RANDOM = np.random.default_rng(0)
PHOTO = RANDOM.integers(0, 256, (8, 8, 3), dtype=np.uint8)
GREY = PHOTO[..., 0]


def put(name, image, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(name, **options)


def read(path="photos", **options):
    return data.folder(path, (8, 8), **options)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, PHOTO[:, ::-1]), (3, PHOTO[::-1, ::-1]), (6, np.rot90(PHOTO)), (8, np.rot90(PHOTO, -1))],
)
def test_exif_orientation(orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    put("photos/a.png", stored, exif=exif)
    assert np.array_equal(read().items[0], PHOTO)


def test_sixteen_bit_grey_is_scaled():
    put("photos/a.png", GREY.astype(np.uint16) * 257)
    put("photos/b.tiff", GREY.astype(np.uint16) * 257)
    assert np.array_equal(read(kind="pictures").items, [GREY[..., None]] * 2)


def test_transparency_shows_white():
    put("photos/alpha.png", np.dstack([PHOTO, np.zeros((8, 8), np.uint8)]))
    put("photos/deep.png", np.full((8, 8), 300, np.uint16), transparency=300)
    put("photos/palette.gif", Image.new("P", (8, 8), 0), transparency=0)
    assert (read().items == 255).all()


def test_modes_and_sizes_come_to_one_shape():
    red = Image.new("RGB", (40, 24), (200, 30, 30))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    put("photos/CMYK.JPG", red.convert("CMYK"), quality=98)
    put("photos/palette.PNG", red.quantize())
    put("photos/profiled.jpeg", red, icc_profile=profile, quality=98)
    put("photos/broken profile.png", red, icc_profile=b"nonsense")
    put("photos/été.webp", red.resize((3, 5)), lossless=True)
    items = read().items
    assert items.shape == (5, 8, 8, 3) and np.abs(items.astype(int) - (200, 30, 30)).max() <= 3


def test_folders_are_classes_and_strays_are_ignored():
    for name in (
        "train/dog/deep/1.png",
        "train/cat/1.png",
        "train/cat/2.png",
        ".thumbs/1.png",
        "__MACOSX/1.png",
    ):
        put(f"photos/{name}", PHOTO)
    for name in ("notes.txt", "train/cat/._1.png", "train/Thumbs.db"):
        Path("photos", name).write_text("stray")
    os.symlink(Path("photos").absolute(), "photos/train/loop")
    before = sorted(os.walk("photos"))
    dataset = read()
    assert (dataset.class_names, dataset.labels.tolist()) == (["cat", "dog"], [0, 0, 1])
    assert sorted(os.walk("photos")) == before


def test_unreadable_files_are_named():
    put("photos/good.png", PHOTO)
    Path("photos/cut.png").write_bytes(Path("photos/good.png").read_bytes()[:90])
    Path("photos/phone.HEIC").write_bytes(b"not readable")
    with pytest.raises(DriftlabError, match=r"(?s)cut\.png.*phone\.HEIC"):
        read()
    assert np.array_equal(read(skip_unreadable=True).items, [PHOTO])


def test_the_cache_is_built_once_and_notices_changes(monkeypatch):
    decoded, decode = [], folder_cache.decode
    monkeypatch.setattr(folder_cache, "decode", lambda *a: decoded.append(a) or decode(*a))
    put("photos/a.bmp", PHOTO)
    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(lambda _: read(), range(4))
    assert len(decoded) == 1 and isinstance(first.items, np.memmap)

    stamp = os.stat("photos/a.bmp")
    put("photos/a.bmp", 255 - PHOTO)  # the same size, and the same modification time
    os.utime("photos/a.bmp", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert np.array_equal(read().items[0], 255 - PHOTO) and read().fingerprint != first.fingerprint
    assert np.array_equal(first.items[0], PHOTO)  # a job that is still running keeps its data


def test_a_few_grey_non_square_images_train():
    for index in range(3):
        put(f"my photos/{index}.png", GREY)
    train(
        *QUIET,
        *SMALL_UNET,
        "data=folder",
        "data.path='my photos'",
        "data.size=[4,6]",
        "trainer.max_steps=2",
        "run_dir=run",
    )
    assert driftlab.load("run").sample(2).shape == (2, 4, 6, 1)


IMAGES = RANDOM.integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize(
    "stored",
    [
        IMAGES,
        IMAGES.astype(">i8"),
        IMAGES.astype("f2"),
        IMAGES / 255,
        np.asfortranarray(IMAGES / 127.5 - 1, "f4"),
    ],
)
def test_every_usual_array_of_images_reads_the_same(stored, axes):
    np.save("a.npy", stored.transpose(axes))
    np.savez_compressed("a.npz", pictures=stored.transpose(axes), labels=[[7], [3], [7], [3], [3]])
    assert np.array_equal(data.array("a.npy").items, IMAGES)
    assert (
        data.array("a.npz").fingerprint
        == data.Dataset(IMAGES, np.array([1, 0, 1, 0, 0])).fingerprint
    )


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (np.zeros((5, 3, 8, 3), np.uint8), "data.layout"),
        (np.array([[0, 1], [2, np.nan]]), "item 1"),
        (np.zeros((0, 2)), "empty"),
        (np.array([["a"]]), "not real numbers"),
        (np.array([{}]), "plain numbers"),
        (np.zeros((2,) * 6), "more axes"),
    ],
)
def test_a_bad_or_ambiguous_array_says_why(stored, cause):
    np.save("a.npy", stored)
    with pytest.raises(DriftlabError, match=cause):
        data.array("a.npy")


def test_resizing_crops_the_centre():
    items = np.zeros((1, 4, 12, 1), np.uint8)
    items[:, :, 4:8] = 200
    assert (resized(data.Dataset(items), (2, 2)).items == 200).all()


@given(st.integers(1, 19), st.integers(1, 30), st.integers(0, 99))
def test_each_epoch_sees_each_item_once_with_its_label(count, batch_size, seed):
    dataset = data.Dataset(np.arange(count, dtype=float)[:, None], np.arange(count))
    space, counts = space_of(dataset.items, np.arange(count)), dict.fromkeys(dataset.class_names, 1)
    model = Model(None, process.Method(process.Linear()), space, samplers.Euler(), counts)
    module = DataModule(dataset, model, seed, batch_size, label_dropout=0)
    module.setup()
    batches = [module.batch(step) for step in range(count)]
    seen = torch.cat([space.decode(batch.x0)[:, 0].round().long() for batch in batches])
    assert torch.equal(seen, torch.cat([batch.label for batch in batches]))
    assert (seen.view(batch_size, count).sort().values == torch.arange(count)).all()
    assert torch.equal(module.batch(0).x1, batches[0].x1)
    assert len(torch.cat([batch.x1 for batch in batches]).unique()) == count * batch_size


@pytest.mark.parametrize("coupling", [process.Independent(), process.OptimalTransport(4)])
@given(st.integers(2, 5), st.integers(5, 23))
def test_the_ranks_rows_add_up_to_the_global_batch(coupling, ranks, batch_size):
    dataset, sizes = data.Dataset(IMAGES, np.arange(5) % 2), []
    method = process.Method(process.Linear(), coupling=coupling)
    model = Model(None, method, ImageSpace((3, 6, 7)), samplers.Euler(), {"0": 3, "1": 2})
    module = DataModule(dataset, model, 0, batch_size, flip=True, label_dropout=0.3)
    module.setup()
    whole, take = module.batch(3), dataset.take
    dataset.take = lambda rows: sizes.append(len(rows)) or take(rows)
    for rank in range(ranks):
        module.my_rows = range(rank * batch_size // ranks, (rank + 1) * batch_size // ranks)
        torch.testing.assert_close(module.batch(3), whole.take(module.my_rows), atol=0, rtol=0)
        assert sizes[-1] <= len(module.my_rows) + 2 * (coupling.block_size - 1)


def test_splits_are_honoured_and_the_classes_printed(capsys):
    for split, shade in {"Test": 0, "train": 99, "val": 0}.items():
        for name in ("cat/1", "cat/2", "dog/1"):
            put(f"photos/set/{split}/{name}.png", np.full((8, 8), shade, np.uint8))
    dataset = read()
    assert dataset.class_names == ["cat", "dog"] and dataset.labels.tolist() == [0, 0, 1] * 3
    assert (dataset.items[dataset.split[0]] == 99).all() and len(dataset.split[1]) == 6
    assert read(splits=False).class_names == ["Test", "train", "val"]
    train(
        *QUIET, *SMALL_UNET, "data=folder", "data.path=photos", "data.size=8", "trainer.max_steps=1"
    )
    assert "cat (2), dog (1)" in capsys.readouterr().out
    put("photos/set/extra/1.png", GREY)
    with pytest.raises(DriftlabError, match=r"extra.*data\.splits"):
        read()


@pytest.mark.parametrize("run", ["run", "."])
def test_a_runs_files_are_never_data(run):
    put("a.png", PHOTO)
    options = ["data=folder", "data.path=.", "data.size=8", "preview.num_samples=1", "logger=wandb"]
    train(*QUIET, *SMALL_UNET, *options, "trainer.max_steps=1", f"run_dir={run}")
    sample(f"ckpt={run}", "num_samples=1", "save.images=true")
    train(f"resume={run}", "trainer.max_steps=2", "logger=csv")
    assert np.array_equal(read(".").items, [PHOTO])


def test_a_damaged_image_cache_is_built_again():
    put("photos/a.png", PHOTO)
    for suffix in (".values", ".json"):
        os.truncate(Path(read().items.filename).with_suffix(suffix), 5)
        assert np.array_equal(read().items, [PHOTO])


def test_whole_floats_are_those_classes_and_nan_is_none():
    assert data.Dataset(IMAGES, np.array([1.0, 2, 3, 1, 2])).class_names == ["1", "2", "3"]
    old = Model(None, None, None, None, {"1.0": 1, "2.0": 1, "3.0": 1})
    assert old.class_index(1) == 0
    with pytest.raises(DriftlabError, match="none of"):
        old.class_index(0)
    with pytest.raises(DriftlabError, match="NaN"):
        data.Dataset(IMAGES, np.array([1, 2, np.nan, 1, 2]))


def test_a_file_that_is_rewritten_never_changes_the_data(monkeypatch):
    np.save("a.npy", IMAGES)
    os.utime("a.npy", (0, 0))
    copied = data.array("a.npy")
    monkeypatch.setattr("driftlab.data.arrays.MAX_BYTES_COPIED", 0)
    mapped = data.array("a.npy")
    np.save("a.npy", 255 - IMAGES)
    assert np.array_equal(copied.take(np.arange(5)), IMAGES)
    with pytest.raises(DriftlabError, match=r"a\.npy was rewritten"):
        mapped.take(np.arange(5))


@pytest.mark.parametrize(
    ("shape", "cause"), [((2, 5000), "max_columns"), ((2, 4096, 8, 3), "2,048")]
)
def test_an_item_past_the_limit_is_refused(shape, cause, capsys):
    np.save("a.npy", np.full(shape, 200, np.uint8))
    assert cause in refusal(train, "data=array", "data.path=a.npy", capsys=capsys)


@pytest.fixture
def mirror(monkeypatch):
    """A local stand-in for the download site, which serves the files put in the returned dict."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path[1:] in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path[1:], b""))

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        for source in (datasets.MNIST, datasets.FashionMNIST):
            monkeypatch.setattr(source, "mirrors", [url])
            monkeypatch.setattr(source, "resources", [(name, None) for name, _ in source.resources])
        monkeypatch.setattr(datasets.CIFAR10, "url", f"{url}cifar-10-python.tar.gz")
        yield files
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "place"), [("mnist", "MNIST/raw"), ("cifar10", "cifar-10-batches-py")]
)
def test_a_failed_download_says_what_to_put_where(name, place, mirror, capsys):
    assert f"{Path.cwd()}/here/{place}" in refusal(
        train, f"data={name}", "data.root=here", capsys=capsys
    )


def test_a_dataset_is_downloaded_once(mirror):
    def idx(values):
        header = np.array([0x800 + values.ndim, *values.shape], ">i4")
        return gzip.compress(header.tobytes() + values.astype(np.uint8).tobytes())

    for split in ("train", "t10k"):
        mirror[f"{split}-images-idx3-ubyte.gz"] = idx(IMAGES[..., 0])
        mirror[f"{split}-labels-idx1-ubyte.gz"] = idx(np.arange(5))
    fingerprint = data.fashion_mnist("here").fingerprint
    mirror.clear()
    dataset = data.fashion_mnist("here")
    assert dataset.fingerprint == fingerprint and dataset.split[1].tolist() == [5, 6, 7, 8, 9]
    assert np.array_equal(dataset.items[:5], IMAGES[..., :1])
