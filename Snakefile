from shardsmith.bundled import SNAKEFILE

workflow.include(SNAKEFILE, overwrite_default_target=True)
