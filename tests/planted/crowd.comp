#version 450
// Holds the trigger of each fault of the crowd, so that they hide each other.
layout(binding = 0) buffer Data { int a, b, c, d, results[12]; };

void main() {
  results[0] = b - a;
  results[1] = b * 8;
  results[2] = b * -6;
  results[3] = max(a, b);
  results[4] = min(a, c);
  results[5] = bitfieldReverse(b);
  results[6] = bitCount(b);
  results[7] = findLSB(c);
  results[8] = findMSB(c);
  switch (d) {
    case 1: results[9] = a; break;
    case 2: results[9] = b; break;
  }
  for (int i = 0; i < c; i++) {
    results[10] += i ^ b;
    results[11] += b / (i + 1);
  }
}
