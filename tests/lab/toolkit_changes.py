"""Changes to whole sets of wheels: NVIDIA's, its compiler's, another toolkit's and JAX's own."""

from __future__ import annotations

from lab import libraries
from lab.environments import Environment
from lab.scene import Scene, change


@change
def remove_nvidia_wheels(scene: Scene) -> None:
    for path in scene.site.glob("nvidia*"):
        libraries.delete(path)
    scene.curable = False


@change
def name_compiler(scene: Scene) -> None:
    """Tells XLA where the compiler wheel is, which TensorFlow before 2.14 does not know."""
    scene.variables["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={scene.site / 'nvidia/cuda_nvcc'}"


@change
def remove_compiler_wheels(scene: Scene) -> None:
    """Removes ptxas, nvlink and libdevice with their records."""
    patterns = ("nvidia/cuda_nvcc", "nvidia/cu13/bin", "nvidia/cu13/nvvm", "nvidia_cuda_nvcc*", "nvidia_nvvm*")
    for path in [path for pattern in patterns for path in scene.site.glob(pattern)]:
        libraries.delete(path)
    scene.curable = False


@change
def load_toolkit(scene: Scene, major: int) -> None:
    """Puts another release of CUDA first on LD_LIBRARY_PATH and PATH, as `module load` does."""
    site, root = scene.site_of(f"toolkit-{major}"), scene.folder("other-cuda")
    libraries.link_into(root / "lib64", site.glob("nvidia/*/lib/*.so*"))
    for name in libraries.WHEELS:  # In a toolkit, the soname is a symlink to a file that has the whole version.
        for record in libraries.metadata(site, name):
            (path,) = (root / "lib64").glob(f"lib{name}.so.*")
            path.symlink_to(path.rename(path.with_name(f"lib{name}.so.{record.stem.split('-')[1]}")).name)
    libraries.link_into(root / "bin", site.glob("nvidia/*/bin/ptxas"))
    scene.library_path.insert(0, str(root / "lib64"))
    scene.variables["PATH"] = f"{root / 'bin'}:{scene.process_environment()['PATH']}"


@change
def shadow_from_toolkit(scene: Scene, name: str, major: int) -> None:
    """Puts one library of another release of CUDA first on LD_LIBRARY_PATH."""
    folder = scene.folder("other-library")
    libraries.link_into(folder, libraries.files_in(scene.site_of(f"toolkit-{major}").glob("nvidia/*/lib"), name))
    scene.library_path.insert(0, str(folder))


@change
def leave_cuda_13_compiler(scene: Scene) -> None:
    """What stays of `jax[cuda13]` after a change to `jax[cuda12]`."""
    site = scene.site_of("toolkit-13")
    for name in ("bin", "nvvm/libdevice"):
        files = [path for path in (site / "nvidia/cu13" / name).iterdir() if path.is_file()]
        libraries.link_into(scene.site / "nvidia/cu13" / name, files)
    for record in site.glob("nvidia_cuda_nvcc-*.dist-info"):
        (scene.site / record.name).symlink_to(record)


@change
def downgrade_jax(scene: Scene, version: str) -> None:
    """Installs an older jax and jaxlib, and leaves the CUDA plugin as it is."""
    packages = (f"jax=={version}", f"jaxlib=={version}")
    site = scene.site_of(Environment(f"jax-{version}-cpu", "uv", packages, python=scene.environment.python))
    for pattern in ("jax", "jaxlib", "jax-*.dist-info", "jaxlib-*.dist-info"):
        for path in list(scene.site.glob(pattern)):
            libraries.delete(path)
        for path in site.glob(pattern):
            (scene.site / path.name).symlink_to(path)
    scene.curable = False
