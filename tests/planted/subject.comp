#version 450
layout(local_size_x = 2) in;
layout(std430, binding = 0) buffer Data {
  int data[4];
  int result[2];
};

int weigh(int value) {
  return value * 3;
}

void main() {
  int me = int(gl_LocalInvocationIndex);
  int sum = data[me];
  for (int i = 0; i < data[3]; i++) {
    sum += weigh(data[i]);
  }
  if (sum > 40) {
    sum -= data[2];
  }
  result[me] = sum;
}
