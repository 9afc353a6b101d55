from snakemake.utils import min_version

min_version("9.27")


if "sweeps" not in config:

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/sources.smk"
include: "workflow/rules/embedding.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/retrieval.smk"
include: "workflow/rules/generation.smk"
include: "workflow/rules/choice.smk"
include: "workflow/rules/tables.smk"


rule all:
    default_target: True
    input:
        targets,
        rules.tables.output,
