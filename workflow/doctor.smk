# `analogon doctor --profile slurm`: one job, which asks for its GPUs as a model's job does.
import sys

from analogon.cluster.resources import Site

defaults = workflow.resource_settings.default_resources or {}
site = Site.of({name: resource.raw for name, resource in defaults.items()})
gpus = config["gpus"] if config["given"][0] != "cpu" or site.emulated_gpus else 0
# A job that was given GPUs must use them.
given = [config["given"][0].replace("auto", "cuda"), *config["given"][1:]]


rule doctor:
    output:
        ".snakemake/analogon/" + config["answer"],
    threads: 4
    resources:
        **site.placing(gpus),
        nodes=1,
        mem_mb=min(4000 + 4000 * max(gpus, 2), site.max_mem_mb or sys.maxsize),
        disk_mb=1000,
        runtime=min(20, site.max_runtime or 20),
    params:
        python=sys.executable,
        given=lambda wildcards: given,
    shell:
        "{params.python:q} -P -m analogon.doctor.rounds {output:q} {params.given:q}"
