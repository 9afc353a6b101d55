rule vectors:
    """Convert a word-vector file into a matrix that can be memory-mapped."""
    input:
        inputs("vectors"),
    output:
        jobs.output("vectors"),
    log:
        jobs.log("vectors"),
    conda:
        "../../envs/cpu.yaml"
    threads: jobs.threads("vectors")
    resources:
        **jobs.resources("vectors"),
    params:
        build=jobs.command("vectors"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule distractors:
    """Make a set's distractors."""
    input:
        inputs("distractors"),
    output:
        jobs.output("distractors"),
    log:
        jobs.log("distractors"),
    conda:
        "../../envs/cpu.yaml"
    threads: jobs.threads("distractors")
    resources:
        **jobs.resources("distractors"),
    params:
        build=jobs.command("distractors"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule embed:
    """Encode a set's texts, or its distractors."""
    input:
        inputs("embed"),
    output:
        jobs.output("embed"),
    log:
        jobs.log("embed"),
    benchmark:
        jobs.benchmark("embed")
    conda:
        jobs.environment("embed")
    threads: jobs.threads("embed")
    resources:
        **jobs.resources("embed"),
    params:
        build=jobs.command("embed"),
    shell:
        "{params.build} {log:q} {resources.gpu}"
