#!/bin/sh
# A compiler that adds where it should subtract, and reverses bits where it should count them.
spirv-dis --raw-id "$1" | sed 's/OpISub/OpIAdd/; s/OpBitCount/OpBitReverse/' | spirv-as --target-env spv1.0 -o "$2" -
