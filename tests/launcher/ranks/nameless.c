/* A library that is linked without a build id. */
const int nameless = 1;
