rule rank:
    """Rank every answer for one encoder, solver and pool. The larger pool goes first."""
    input:
        inputs("rank"),
    output:
        jobs.output("rank"),
    log:
        jobs.log("rank"),
    priority: lambda wildcards: int(jobs.stage("rank", wildcards).against_distractors)
    group:
        short_group("rank")
    conda:
        "../../envs/cpu.yaml"
    threads: jobs.threads("rank")
    resources:
        **jobs.resources("rank", WITHOUT_GPU),
    params:
        build=jobs.command("rank"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule cell:
    """Score one encoder and solver on each candidate set."""
    input:
        inputs("cell"),
    output:
        jobs.output("cell"),
    log:
        jobs.log("cell"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        # Left to a profile's defaults, these are worked out from the sizes of each job's inputs.
        mem_mb=2000,
        disk_mb=1000,
    params:
        build=jobs.command("cell"),
    shell:
        "{params.build} {log:q} 0"


rule pcs:
    """Measure how parallel one encoder's offsets are."""
    input:
        inputs("pcs"),
    output:
        jobs.output("pcs"),
    log:
        jobs.log("pcs"),
    group:
        short_group("pcs")
    conda:
        "../../envs/cpu.yaml"
    threads: jobs.threads("pcs")
    resources:
        **jobs.resources("pcs", WITHOUT_GPU),
    params:
        build=jobs.command("pcs"),
    shell:
        "{params.build} {log:q} {resources.gpu}"
