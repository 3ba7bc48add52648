"""The changes that cases and the generator are made of. Each takes plain values, so that it prints as it is written."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from lab import fakes, libraries
from lab.scene import Scene, change
from sim.machine import PRESETS, Fault, sim_path

# Places that the loader does not search but gpuprep does, and places that the loader searches.
HIDDEN_PLACES = ("other-site", "cuda-home", "conda-prefix", "toolkit", "module")
SEARCHED_PLACES = ("library-path", "ld-cache")


def _place(scene: Scene, place: str, name: str) -> Path:
    """The library folder of a place. Sets the variable or mount by which a user's set-up would point to it."""
    root = scene.folder(place)
    if scene.native and place in ("other-site", "cuda-home"):
        scene.curable = False  # It has no sys.path, and CUDA_HOME may be the only pointer to its other libraries.
    if place == "other-site":
        scene.variables["PYTHONPATH"] = str(root)
        shared = scene.environment.cuda >= 13 and name not in ("cudnn", "nccl")
        return root / "nvidia" / ("cu13" if shared else libraries.WHEELS[name]) / "lib"
    if place == "conda-prefix":
        scene.variables["CONDA_PREFIX"] = str(root)
        (root / "conda-meta").mkdir(exist_ok=True)
        return root / "lib"
    if place == "toolkit":
        scene.mounts[f"/usr/local/cuda-{scene.environment.cuda}.0"] = root
    elif place == "library-path":
        scene.library_path.append(str(root / "lib64"))
    elif place == "ld-cache":
        scene.cached_folders.append(root / "lib64")
    else:
        scene.variables[{"cuda-home": "CUDA_HOME", "module": "EBROOTCUDA"}[place]] = str(root)
    return root / "lib64"


def _first_on_path(scene: Scene, name: str = "") -> Path:
    folder = scene.folder(name or f"earlier-{len(scene.library_path)}")
    scene.library_path.insert(0, str(folder))
    return folder


@change
def reach_libraries(scene: Scene) -> None:
    """The usual workaround for releases that do not find their own libraries; it leaves the others alone."""
    if not scene.environment.reaches_libraries:
        scene.library_path += map(str, scene.library_folders())


@change
def name_toolkit(scene: Scene) -> None:
    """Points to the native program's toolkit with CUDA_HOME alone."""
    if scene.native:
        scene.variables["CUDA_HOME"] = str(scene.prefix)


@change
def link_beside_tensorflow(scene: Scene) -> None:
    """The workaround that TensorFlow's installation guide gives."""
    for path in scene.site.glob("nvidia/*/lib/*.so*"):
        (scene.site / "tensorflow" / path.name).symlink_to(Path("..") / path.relative_to(scene.site))


@change
def move(scene: Scene, name: str, place: str) -> None:
    paths, target = libraries.files(scene, name), _place(scene, place, name)
    if all(path.parent == target for path in paths):
        return
    libraries.link_into(target, paths)
    if place == "other-site" and not scene.native:
        for record in libraries.metadata(scene.site, name):
            shutil.copytree(record, scene.folder(place) / record.name, dirs_exist_ok=True)
    scene.moved_to = [folder for folder in scene.moved_to if folder != target]  # Keeps the new files from uninstall.
    libraries.uninstall(scene, name)
    scene.moved_to.append(target)


@change
def move_all(scene: Scene, place: str) -> None:
    for name in libraries.WHEELS:
        try:
            move(name, place).apply(scene)
        except libraries.Absent:
            continue


@change
def copy_to(scene: Scene, name: str, place: str) -> None:
    libraries.link_into(_place(scene, place, name), libraries.files(scene, name))


@change
def remove(scene: Scene, name: str) -> None:
    libraries.uninstall(scene, name)
    scene.curable = False


@change
def remove_files(scene: Scene, pattern: str) -> None:
    """Removes files of the environment by name, and leaves their package's record."""
    paths = [Path(folder, name) for folder, _, names in os.walk(scene.prefix) for name in names]
    for path in paths:
        if path.match(pattern):
            path.unlink()
    scene.curable = False


@change
def uninstall_jax_plugin(scene: Scene) -> None:
    for path in [*scene.site.glob("jax_cuda*"), scene.site / "jax_plugins"]:
        libraries.delete(path)
    scene.curable = False


@change
def move_toolchain(scene: Scene) -> None:
    """Takes ptxas and libdevice to another site-packages, where XLA does not look."""
    scene.variables["PYTHONPATH"] = str(scene.folder("other-site"))
    (scene.site / "nvidia/cuda_nvcc").rename(scene.folder("other-site/nvidia") / "cuda_nvcc")


@change
def old_ptxas(scene: Scene) -> None:
    """Puts the real ptxas of CUDA 12.1 first on PATH."""
    folder = scene.folder("old-toolkit/bin")
    libraries.link_into(folder, [scene.site_of("old-compilers") / "nvidia/cuda_nvcc/bin/ptxas"])
    scene.variables["PATH"] = f"{folder}:{scene.process_environment()['PATH']}"


@change
def dangle(scene: Scene, name: str) -> None:
    path = libraries.soname_file(scene, name)
    libraries.uninstall(scene, name)
    path.symlink_to(path.name + ".0.0")
    scene.curable = False


@change
def truncate(scene: Scene, name: str, size: int) -> None:
    path = libraries.soname_file(scene, name)
    if not path.exists():
        raise libraries.Absent(name)
    with path.open("rb") as file:
        start = file.read(size)
    libraries.write(path.resolve(), start)
    scene.curable = False


@change
def other_major(scene: Scene, name: str, linked: bool) -> None:
    """Leaves only another major version, if `linked` also under the wanted name."""
    path = libraries.soname_file(scene, name)
    major = int(re.findall(r"\.so\.(\d+)", path.name)[0])
    other = major + 1 if (name, major) == ("cudnn", 8) else major - 1
    soname = f"lib{name}.so.{other}"
    built = fakes.cudnn(other, 3) if name == "cudnn" else fakes.library(soname)
    libraries.uninstall(scene, name)
    libraries.write(path.with_name(soname), built.read_bytes())
    if linked:
        path.symlink_to(soname)
    scene.curable = False


@change
def old_cudnn(scene: Scene) -> None:
    """Replaces cuDNN by minor version 1 of the same major, which is older than any release here was built with."""
    path = libraries.soname_file(scene, "cudnn")
    major = int(path.suffix[1:])
    libraries.uninstall(scene, "cudnn")
    shutil.copy(fakes.cudnn(major, 1), path.with_name(f"{path.name}.1.0"))
    path.symlink_to(f"{path.name}.1.0")
    scene.curable = False


SHADOWS = ("text", "empty", "32-bit", "other-machine", "dangling", "same")


@change
def shadow(scene: Scene, name: str, kind: str) -> None:
    """Puts something else by the library's name first on LD_LIBRARY_PATH."""
    soname = "libcuda.so.1" if name == "cuda" else libraries.soname_file(scene, name).name
    path = _first_on_path(scene) / soname
    if kind == "same":
        libraries.link_into(path.parent, libraries.files(scene, name))
    elif kind == "dangling":
        path.symlink_to("nowhere")
    elif kind in ("text", "empty"):
        path.write_text("version https://git-lfs.github.com/spec/v1\n" * 3 if kind == "text" else "")
    else:
        path.write_bytes({"32-bit": fakes.other_class, "other-machine": fakes.other_machine}[kind](soname))


@change
def shadow_with_old(scene: Scene, name: str) -> None:
    """Puts a real, older CUDA 12 release of the library first on LD_LIBRARY_PATH."""
    donor = "old-compilers" if name == "nvJitLink" else "old-wheels"
    old = libraries.files_in(scene.site_of(donor).glob("nvidia/*/lib"), name)
    libraries.link_into(_first_on_path(scene), old)


@change
def install_over(scene: Scene, name: str, donor: str) -> None:
    """Installs another environment's wheel as pip would: it replaces a wheel of its name, and overwrites any other."""
    site = scene.site_of(donor)
    (record,) = libraries.metadata(site, name)
    for old in libraries.metadata(scene.site, name):
        if old.name.split("-")[0] == record.name.split("-")[0]:
            libraries.delete(old)
    shutil.copytree(record, scene.site / record.name)
    for path in site.glob(f"nvidia/{libraries.WHEELS[name]}/lib/*.so*"):
        target = scene.site / path.relative_to(site)
        target.unlink(missing_ok=True)
        libraries.link_into(target.parent, [path])
    scene.curable = False


@change
def old_libstdcxx(scene: Scene) -> None:
    (_first_on_path(scene) / "libstdc++.so.6").write_bytes(fakes.old_libstdcxx())


@change
def stubs(scene: Scene, *names: str) -> None:
    """A toolkit's stubs folder first on LD_LIBRARY_PATH, with the driver's stub under these names."""
    folder = _first_on_path(scene, "sdk/lib64/stubs")
    for name in names:
        shutil.copy(sim_path("stub/libcuda.so.1"), folder / name)


@change
def odd_path(scene: Scene) -> None:
    """Entries that find nothing: absent, empty, relative, repeated, and a plain file."""
    scene.library_path[:0] = ["/no/such/folder", "", "relative/lib", "/no/such/folder", "/etc/passwd"]


@change
def reverse_path(scene: Scene) -> None:
    scene.library_path.reverse()


@change
def rename_prefix(scene: Scene, name: str) -> None:
    """Make this change first: later ones note paths under the prefix."""
    scene.prefix = scene.prefix.rename(scene.root / name)


@change
def enter_by_link(scene: Scene) -> None:
    scene.launch_prefix = scene.folder("links/deeper") / "current"
    scene.launch_prefix.symlink_to(scene.prefix)


@change
def variable(scene: Scene, name: str, value: str) -> None:
    scene.variables[name] = value
    scene.curable = False


@change
def mask(scene: Scene, value: str) -> None:
    """Sets CUDA_VISIBLE_DEVICES. {0} and {1} stand for the UUIDs of the first and last GPUs."""
    gpus = scene.machine.gpus
    scene.variables["CUDA_VISIBLE_DEVICES"] = value.format(gpus[0].uuid, gpus[-1].uuid) if gpus else value
    scene.curable = False


@change
def cards(scene: Scene, *names: str) -> None:
    scene.machine = scene.machine.but(gpus=[PRESETS[name] for name in names])
    if any(not 8.0 <= float(gpu.capability) <= 9.0 for gpu in scene.machine.gpus):
        scene.curable = False


@change
def driver(scene: Scene, version: str) -> None:
    scene.machine = scene.machine.but(driver_version=version)
    scene.curable = False


@change
def old_driver(scene: Scene) -> None:
    """The last branch before the CUDA major that the environment was built for."""
    version = {11: "440.118.02", 12: "470.256.02", 13: "575.57.08"}[scene.environment.cuda]
    scene.machine = scene.machine.but(driver_version=version)
    scene.curable = False


@change
def oldest_fit_driver(scene: Scene) -> None:
    """The first branch of that major, on which minor-version compatibility lets the program run."""
    version = {11: "450.80.02", 12: "525.60.13", 13: "580.65.06"}[scene.environment.cuda]
    scene.machine = scene.machine.but(driver_version=version, driver="minimal")


@change
def driver_fails(scene: Scene, cuda_error: int, nvml_error: int = 0, kernel_version: str = "") -> None:
    scene.machine = scene.machine.but(cuda_fault=Fault(cuda_error), nvml_fault=Fault(nvml_error))
    scene.kernel_version = kernel_version
    scene.curable = False


@change
def no_kernel_module(scene: Scene) -> None:
    scene.machine = scene.machine.but(cuda_fault=Fault(100), nvml_fault=Fault(9))
    scene.kernel_driver = scene.curable = False


@change
def no_driver(scene: Scene) -> None:
    scene.machine = scene.machine.but(driver=None)
    scene.kernel_driver = scene.curable = False
