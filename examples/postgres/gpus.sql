-- GPUs for PostgreSQL backends, which no launcher starts and no command can wrap. See README.md.
CREATE EXTENSION IF NOT EXISTS plpython3u;

-- Gives this backend its card and its share, as `worker` (from 0) of this host's `workers`.
-- Call it before any function imports a framework. With no GPU it gives one row, with the device /cpu:0.
CREATE FUNCTION take_gpu(worker integer, workers integer)
RETURNS TABLE (device text, gpu integer, share_bytes bigint) LANGUAGE plpython3u STRICT AS $$
    import gpuprep

    setup = gpuprep.setup(rank=(worker, workers))
    return [(setup.device, gpu.index, gpu.share_bytes) for gpu in setup.devices] or [(setup.device, None, None)]
$$;

-- Starts a program that sees only these GPUs, and gives the mask that it had. The backend outlives the query, so its
-- own variables must be left as they were.
CREATE FUNCTION mask_of_child(gpus integer[]) RETURNS text LANGUAGE plpython3u STRICT AS $$
    import subprocess

    import gpuprep

    with gpuprep.visible_devices(gpus):
        return subprocess.check_output(["printenv", "CUDA_VISIBLE_DEVICES"], text=True).strip()
$$;
