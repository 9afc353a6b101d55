rule rank:
    """Rank every answer for one encoder, solver and pool."""
    input:
        inputs("rank"),
    output:
        jobs.output("rank"),
    log:
        jobs.log("rank"),
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    params:
        build=jobs.command("rank"),
    shell:
        "{params.build} {log:q}"


rule cell:
    """Score one encoder and solver on one candidate set."""
    input:
        inputs("cell"),
    output:
        jobs.output("cell"),
    log:
        jobs.log("cell"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("cell"),
    shell:
        "{params.build} {log:q}"


rule pcs:
    """Measure how parallel one encoder's offsets are."""
    input:
        inputs("pcs"),
    output:
        jobs.output("pcs"),
    log:
        jobs.log("pcs"),
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    params:
        build=jobs.command("pcs"),
    shell:
        "{params.build} {log:q}"
