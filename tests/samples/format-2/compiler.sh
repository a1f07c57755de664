#!/bin/sh
# A compiler that adds where it should subtract, after any Volatile access.
spirv-dis --raw-id "$1" | sed -E '/Volatile/,$ s/OpISub/OpIAdd/' | spirv-as --target-env spv1.0 -o "$2" -
