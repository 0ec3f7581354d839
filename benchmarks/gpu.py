"""cdmd on a GPU beside the CPU path, and the F of the mask that a device uses.

With `--device cpu`, PyTorch's CPU build stands in for the GPU.
"""

from functools import partial

import torch

import fastbg
from benchmarks.harness import parser, print_table, race
from benchmarks.papers_dmd import BUSY_START, clips
from fastbg.datasets import Scene
from fastbg.device import check_device, to_host


def separate(video, name):
    result = getattr(fastbg.cdmd(video), name)
    if isinstance(result, torch.Tensor) and result.is_cuda:
        torch.cuda.synchronize(result.device)
    return result


def round_trip(video, name, device):
    return to_host(separate(torch.from_numpy(video).to(device), name))


def speed_rows(device, frames):
    for height, width in (720, 1280), (1080, 1920):
        video = Scene(frames, height, width).video
        resident = torch.from_numpy(video).to(device)
        for name in "still", "mask":
            jobs = {
                "cpu": partial(separate, video, name),
                "resident": partial(separate, resident, name),
                "moved": partial(round_trip, video, name, device),
            }
            for job in jobs.values():
                job()
            cpu, there, moved = race(jobs).values()
            yield f"{height}p", name, frames / cpu, frames / there, frames / moved, cpu / there


def quality_rows(data, device):
    batches = *BUSY_START, ("ibm", 0)
    for (name, _), (video, f_measure) in zip(batches, clips(data, batches), strict=True):
        yield name, f_measure(fastbg.cdmd(video).mask), f_measure(round_trip(video, "mask", device))


def main():
    options = parser(__doc__)
    options.add_argument("--device", default="cuda")
    options.add_argument("--frames", type=int, default=200)
    arguments = options.parse_args()
    device = arguments.device
    try:
        check_device(device)
    except fastbg.InputError as error:
        options.error(str(error))
    hardware = "PyTorch on the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print_table(
        ["size", "result", "NumPy", "on the device", "with the transfers", "device over NumPy"],
        speed_rows(device, arguments.frames),
        f"cdmd, colour frames a second: {hardware}",
    )
    if arguments.data.is_dir():
        header = ["scene", "NumPy's mask", "the device's mask"]
        print_table(header, quality_rows(arguments.data, device), "F of cdmd")


if __name__ == "__main__":
    main()
