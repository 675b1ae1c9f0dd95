from dataclasses import replace

from turns.examples import ops

APP = replace(ops.APP, policies=())  # so that only the project's own masking is at work
