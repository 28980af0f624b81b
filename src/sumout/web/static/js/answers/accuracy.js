export const accuracyView = () => null;
