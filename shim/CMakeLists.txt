# libsnag.so
