"""The stages, in the order in which they run. Each has a module here, and a rule of its name in `workflow/rules`."""

from shardsmith.pipeline.stage import Stage
from shardsmith.pipeline.stages.curate import Curate
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.evaluate import Evaluate
from shardsmith.pipeline.stages.export import Export
from shardsmith.pipeline.stages.mask import Mask
from shardsmith.pipeline.stages.match import Match
from shardsmith.pipeline.stages.meta import Publish
from shardsmith.pipeline.stages.mix import Measure, Mix
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.split import Split, SplitHub
from shardsmith.pipeline.stages.tokenizer import Baseline, PrepareTokenizer
from shardsmith.pipeline.stages.upload import Upload

_IN_ORDER: list[type[Stage]] = [
    Split,
    SplitHub,
    Curate,
    Match,
    Partition,
    PrepareTokenizer,
    Baseline,
    Evaluate,
    Tokenize,
    Measure,
    Mix,
    Mask,
    Publish,
    Export,
    Upload,
]
STAGES = {stage.name: stage for stage in _IN_ORDER}
