ruleorder: generate_here > generate


rule generate:
    """Write one shard of a generator's answers."""
    input:
        inputs("generate"),
    output:
        jobs.output("generate"),
    log:
        jobs.log("generate"),
    benchmark:
        jobs.benchmark("generate")
    conda:
        jobs.environment("generate")
    threads: jobs.threads("generate")
    resources:
        **asked("generate"),
    params:
        build=jobs.command("generate"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule generate_here:
    """Copy a premise, or ask a server, which a compute node may not reach."""
    input:
        inputs("generate"),
    output:
        jobs.output("generate"),
    log:
        jobs.log("generate"),
    wildcard_constraints:
        artefact=jobs.without_model("generate"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("generate"),
    shell:
        "{params.build} {log:q} 0"


rule score:
    """Score a generator's stored answers."""
    input:
        inputs("score"),
    output:
        jobs.output("score"),
    log:
        jobs.log("score"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("score"),
    shell:
        "{params.build} {log:q} 0"
