spirv-dis "$1" | sed s/OpBitwiseOr/OpBitwiseAnd/ | spirv-as --target-env vulkan1.0 -o "$2" -
