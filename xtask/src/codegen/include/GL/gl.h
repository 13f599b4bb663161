// All of OpenGL that the driver's headers use.
typedef unsigned int GLenum;
typedef unsigned int GLuint;
