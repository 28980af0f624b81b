export const timelineView = () => null;
