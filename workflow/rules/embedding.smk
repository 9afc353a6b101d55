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
    threads: 2
    params:
        build=jobs.command("vectors"),
    shell:
        "{params.build} {log:q}"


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
    threads: 2
    params:
        build=jobs.command("distractors"),
    shell:
        "{params.build} {log:q}"


rule embed:
    """Encode a set's texts, or its distractors."""
    input:
        inputs("embed"),
    output:
        jobs.output("embed"),
    log:
        jobs.log("embed"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("embed"),
    shell:
        "{params.build} {log:q}"
