rule data:
    """Read an analogy set, downloading it if it is a named one."""
    input:
        inputs("data"),
    output:
        jobs.output("data"),
    log:
        jobs.log("data"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("data"),
    shell:
        "{params.build} {log:q} 0"


rule fetch:
    """Download a model, a corpus or WordNet, so that later jobs need no network."""
    input:
        inputs("fetch"),
    output:
        jobs.output("fetch"),
    log:
        jobs.log("fetch"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("fetch"),
    shell:
        "{params.build} {log:q} 0"
